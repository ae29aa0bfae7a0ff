package image

import (
	"errors"
	"io/fs"
	"regexp"
	"slices"
	"strings"
)

// secrets are the usual places of keys and passwords, which every node would share.
var secrets = []string{
	"etc/ssh/ssh_host_*", "etc/dropbear/*_host_key", "etc/krb5.keytab", "etc/munge/munge.key",
	"etc/ssl/private/ssl-cert-snakeoil.key", "etc/apt/auth.conf", "etc/apt/auth.conf.d/*", "etc/pki/entitlement/*", "etc/pki/consumer/*",
	"etc/NetworkManager/system-connections/*", "etc/slurm/slurm.key", "etc/slurm/jwt_hs256.key", "root/*-ks.cfg",
	"var/lib/huddle", "var/lib/huddle-node", // in a copy of a head or a node
	"root/.ssh/id_*", "root/.netrc", "root/.git-credentials", "root/.docker/config.json", "home/*/.ssh/id_*", "home/*/.netrc",
}

// keyFolders may have private keys of any name.
var keyFolders = []string{"etc/ssh/*", "root/.ssh/*", "home/*/.ssh/*"}

// leftovers belong to one machine, one container or one run of a package manager.
var leftovers = []string{
	"etc/resolv.conf", "etc/hostname", "var/lib/dbus/machine-id", "var/lib/systemd/random-seed", "var/lib/systemd/credential.secret",
	"var/lib/urandom/random-seed", "var/lib/random-seed", "var/lib/NetworkManager/*", "etc/nvme/hostnqn", "etc/nvme/hostid",
	"etc/iscsi/initiatorname.iscsi", "root/.*_history", "root/.lesshst", "root/.viminfo",
	"etc/passwd-", "etc/group-", "etc/shadow-", "etc/gshadow-", "var/backups/*",
	".dockerenv", "etc/apt/apt.conf.d/docker-*", daemonPolicy,
	"boot/initrd.img*", "boot/initramfs-*", "initrd.img*", "vmlinuz", "vmlinuz.old",
	aptLists + "/*_*", "var/cache/apt/*.bin", aptArchives + "/*.deb", aptArchives + "/partial/*", "var/cache/dnf/*",
	"var/cache/debconf/*-old", "var/lib/dpkg/*-old", "var/cache/ldconfig/aux-cache",
	"var/log/journal", "var/log/apt/*", "var/log/dpkg.log", "var/log/alternatives.log", "var/log/dnf*.log", "var/log/hawkey.log",
	"dev/*", "proc/*", "run/*", "sys/*", "tmp/*", "var/tmp/*",
}

// packageSettings may have a password for a proxy or a mirror.
var packageSettings = []string{"etc/apt/apt.conf", "etc/apt/apt.conf.d/*", "etc/apt/sources.list", "etc/apt/sources.list.d/*",
	"etc/dnf/dnf.conf", "etc/yum.conf", "etc/yum.repos.d/*", "etc/environment", "etc/profile.d/*prox*", "etc/wgetrc", "etc/pip.conf"}

var (
	urlLogin     = regexp.MustCompile(`://[^/\s"']+@`)
	passwordLine = regexp.MustCompile(`(?m)^[ \t]*(proxy_)?password[ \t]*=.*\n?`)
	passwordHash = regexp.MustCompile(`(?m)^([^:\n]*):!*[^:\n!*][^:\n]{8,}:`)
)

func withoutPasswords(text string) string {
	return passwordLine.ReplaceAllString(urlLogin.ReplaceAllString(text, "://"), "")
}

// scrub takes out what no image may hold, and returns the files that had a secret.
func (t *Tree) scrub() ([]string, error) {
	err := t.makeMountPoints()
	found := t.glob(secrets...)
	for _, name := range t.glob(keyFolders...) {
		if strings.Contains(t.text(name), "PRIVATE KEY-----") && !slices.Contains(found, name) {
			found = append(found, name)
		}
	}
	for _, name := range found { // a link's target is the secret
		if target, _ := t.resolve(name); t.linksTo(name) != "" && t.text(name) != "" {
			err = errors.Join(err, t.remove(target))
		}
	}
	err = errors.Join(err, t.remove(slices.Concat(found, t.glob(leftovers...))...))
	censor := func(change func(string) string, patterns ...string) {
		for _, name := range t.glob(patterns...) {
			changed, failure := t.rewrite(name, change)
			if err = errors.Join(err, failure); changed {
				found = append(found, name)
			}
		}
	}
	censor(withoutPasswords, packageSettings...)
	censor(func(text string) string { return passwordHash.ReplaceAllString(text, "$1:*:") }, "etc/shadow", "etc/gshadow", "etc/passwd")
	censor(func(string) string { return "" }, "etc/security/opasswd")
	// An empty machine-id is made anew at each boot, without what systemd does on a first one.
	return found, errors.Join(err, t.write("etc/machine-id", "", 0o444),
		t.write("etc/hosts", "127.0.0.1 localhost\n::1 localhost\n", 0o644))
}

func (t *Tree) makeMountPoints() (err error) {
	for _, name := range append([]string{"tmp"}, mountPoints...) {
		if info, missing := t.root.Lstat(name); missing != nil || !info.IsDir() {
			err = errors.Join(err, t.root.RemoveAll(name), t.root.Mkdir(name, 0o755), t.root.Chmod(name, 0o755))
		}
	}
	return errors.Join(err, t.root.Chmod("tmp", 0o777|fs.ModeSticky), t.root.Chmod(".", 0o755), t.root.Lchown(".", 0, 0))
}
