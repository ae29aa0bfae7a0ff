package image

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

// services are the packages that give a node all that serve promises.
var services = map[Family][]string{
	Debian: {"systemd", "systemd-sysv", "udev", "dbus", "openssh-server", "chrony", "rsyslog", "nfs-common",
		"iproute2", "iputils-ping", "e2fsprogs", "procps", "kmod", "netbase"},
	RedHat: {"systemd", "systemd-udev", "NetworkManager", "openssh-server", "openssh-clients", "chrony", "rsyslog", "nfs-utils",
		"iproute", "iputils", "e2fsprogs", "procps-ng", "kmod"},
}

// slurmPackages are for nodes that run jobs, whose stacks elfutils takes. Red Hat's family has Slurm in EPEL.
var slurmPackages = map[Family][]string{
	Debian: {"munge", "slurmd", "slurm-client", "elfutils"},
	RedHat: {"munge", "slurm", "slurm-slurmd", "elfutils"},
}

func askedFor(spec *config.Image, family Family) []string {
	if spec.Slurm {
		return slices.Concat(spec.Packages, slurmPackages[family])
	}
	return spec.Packages
}

// unwanted keeps out what no node reads, now and when packages are added.
const unwanted = `path-exclude=/usr/share/doc/*
path-include=/usr/share/doc/*/copyright
path-exclude=/usr/share/info/*
path-exclude=/usr/share/lintian/*
path-exclude=/usr/share/locale/*/LC_MESSAGES/*.mo
path-exclude=/usr/share/man/*
path-include=/usr/share/man/man[1-9]
`

// noInitramfs is a script for a Debian tree. Nodes start from Huddle's own initrd.
const noInitramfs = `dpkg-divert --quiet --local --rename --add /usr/sbin/update-initramfs && ln -sf /bin/true /usr/sbin/update-initramfs`

func kernelPackage(spec *config.Image, family Family, arch string) string {
	if family == RedHat {
		return cmp.Or(spec.Kernel, "kernel")
	}
	return cmp.Or(spec.Kernel, "linux-image-"+arch)
}

func (t *Tree) buildDebian(ctx context.Context, spec *config.Image) error {
	t.Family = Debian
	if err := errors.Join(t.addAgent(ctx), t.write("etc/dpkg/dpkg.cfg.d/huddle", unwanted, 0o644)); err != nil {
		return err
	}
	packages := slices.Concat(services[Debian], []string{kernelPackage(spec, Debian, t.arch)}, askedFor(spec, Debian))
	if err := t.bootstrap(ctx, spec, packages, "--variant=apt",
		"--hook-dir=/usr/share/mmdebstrap/hooks/maybe-merged-usr", // or Debian 12 installs all of Perl to do that
		`--essential-hook=chroot "$1" sh -c '`+noInitramfs+`'`); err != nil {
		return err
	}
	if spec.Kernel == "" {
		if err := t.dropDesktopHardware(ctx, spec); err != nil {
			return err
		}
	}
	// Nobody reads what was installed before dpkg could leave it out.
	return t.remove(t.glob("usr/share/man/*/*", "usr/share/info/*", "usr/share/locale/*/LC_MESSAGES/*.mo", "usr/share/doc/*/*.gz")...)
}

// bootstrap fills the tree with packages, and keeps what it downloads for the next time.
func (t *Tree) bootstrap(ctx context.Context, spec *config.Image, packages []string, options ...string) error {
	if err := need("mmdebstrap", "mmdebstrap"); err != nil {
		return err
	}
	sources, release := headsSources(ctx, spec.Debian)
	if len(spec.Mirrors) > 0 {
		sources = spec.Mirrors
	}
	if t.Family == Debian && strings.Contains(strings.Join(sources, " "), "https://") {
		packages = append(packages, "ca-certificates")
	}
	packages = append(packages, defaultFirmware(spec, release)...)
	components := componentsFor(packages)
	if len(spec.Mirrors) == 0 {
		sources = withComponents(sources, components)
	}
	// As a file, since a proxy's password must not be on a command line.
	aptOptions := headsAptOptions(ctx) + `Dir::Etc::netrc "/etc/apt/auth.conf"; Dir::Etc::netrcparts "/etc/apt/auth.conf.d";` + "\n"
	if err := os.WriteFile(t.beside("apt.conf"), []byte(aptOptions), 0o600); err != nil {
		return err
	}
	if err := os.WriteFile(t.beside("sources.list"), []byte(sourcesList(sources, release, components)), 0o600); err != nil {
		return err
	}
	cache := debCache(filepath.Join(t.turn.Paths.InState("packages-cache"), filepath.Base(release+"-"+t.arch)))
	if err := cache.lend(t); err != nil {
		return err
	}
	t.say("installing packages for %s", t.arch)
	argv := append([]string{"mmdebstrap", "--mode=root", "--format=directory", "--verbose", "--architectures=" + t.arch,
		"--skip=check/empty,check/qemu,essential/unlink,cleanup/apt", "--aptopt=apt.conf", "--components=" + strings.Join(components, ",")}, options...)
	for _, name := range packages { // one by one, since a pattern must stand alone
		argv = append(argv, "--include="+name)
	}
	argv = append(argv, "--", release, treeFolder)
	if len(sources) > 0 {
		argv = append(argv, t.beside("sources.list"))
	}
	cmd := t.command(ctx, false, t.arch, argv)
	cmd.Env = append(cmd.Env, sourceDate(epoch), "TMPDIR="+t.work)
	err := t.run("installing the packages", cmd)
	cache.keep(t)
	return errors.Join(err, t.remove("etc/apt/apt.conf.d/99mmdebstrap"))
}

// sourcesList takes lines of sources.list, or bare addresses of mirrors.
func sourcesList(sources []string, release string, components []string) (text string) {
	for _, source := range sources {
		if len(strings.Fields(source)) == 1 {
			source += " " + release + " " + strings.Join(components, " ")
		}
		text += "deb " + strings.TrimPrefix(source, "deb ") + "\n"
	}
	return text
}

// A debCache is a folder of downloaded packages. Each build works on hard links of its
// own, and only whole files get in, so builds need not wait for each other.
type debCache string

const (
	aptArchives = "var/cache/apt/archives"
	aptLists    = "var/lib/apt/lists"
	listsFolder = "lists" // of an image's folder: they depend on its mirrors
	cacheTime   = 60 * 24 * time.Hour
)

func (c debCache) lend(t *Tree) error {
	_, err := t.mkdir(aptArchives)
	_, failure := t.clear(aptLists)
	if err = errors.Join(err, failure, os.MkdirAll(string(c), 0o700)); err == nil {
		linkPackages(string(c), filepath.Join(t.Dir, aptArchives))
		_ = os.Rename(filepath.Join(t.turn.dir, listsFolder), filepath.Join(t.Dir, aptLists))
	}
	return err
}

// keep takes in the tree's downloads, and drops what no build has installed for long.
func (c debCache) keep(t *Tree) {
	linkPackages(filepath.Join(t.Dir, aptArchives), string(c))
	_ = os.Rename(filepath.Join(t.Dir, aptLists), filepath.Join(t.turn.dir, listsFolder))
	_, _ = t.mkdir(aptLists + "/partial")
	installed := t.debianPackages()
	entries, _ := os.ReadDir(string(c))
	for _, entry := range entries {
		path, parts := filepath.Join(string(c), entry.Name()), strings.Split(strings.ReplaceAll(entry.Name(), "%3a", ":"), "_")
		if len(parts) == 3 && slices.Contains(installed, parts[0]+" "+parts[1]) {
			_ = os.Chtimes(path, time.Time{}, time.Now())
		} else if info, err := entry.Info(); err == nil && t.Family == Debian && len(installed) > 0 && time.Since(info.ModTime()) > cacheTime {
			os.Remove(path)
		}
	}
}

// linkPackages does its best: what is missing is downloaded again.
func linkPackages(from, to string) {
	entries, _ := os.ReadDir(from)
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".deb") {
			_ = os.Link(filepath.Join(from, name), filepath.Join(to, name))
		}
	}
}

// debianPackages returns "NAME VERSION" for each installed package.
func (t *Tree) debianPackages() (packages []string) {
	for stanza := range strings.SplitSeq(t.text("var/lib/dpkg/status"), "\n\n") {
		fields := map[string]string{}
		for line := range strings.Lines(stanza) {
			key, value, _ := strings.Cut(line, ": ")
			fields[key] = strings.TrimSpace(value)
		}
		if strings.HasSuffix(fields["Status"], " installed") {
			packages = append(packages, fields["Package"]+" "+fields["Version"])
		}
	}
	return packages
}
