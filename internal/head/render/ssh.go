package render

import (
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/sshd"
)

// Root's keys lie apart from its authorized_keys, so that a site's own cannot lock out the head.
const rootKeysPath = sshd.KeysFolder + "/root"

func (s *site) rootKeys() text {
	return lines(slices.Concat([]string{s.keys.Login}, s.Head.RootKeys)...)
}

// knownHosts trusts the authority for the booted nodes, and for no other host.
func (s *site) knownHosts() text {
	var names []string
	for _, n := range s.Nodes {
		if n.Image != "" {
			names = append(names, SSHNames(n)...)
		}
	}
	t := lines()
	for some := range slices.Chunk(names, 48) { // ssh reads a whole line to check one name
		t.line("@cert-authority %s %s", strings.Join(some, ","), s.keys.Authority)
	}
	return t
}

var sshdSettings = []string{
	"HostKey " + boot.HostKeyPath,
	"HostCertificate " + boot.HostCertPath,
	"PermitRootLogin prohibit-password",
	"AuthorizedKeysFile " + sshd.KeysFolder + "/%u .ssh/authorized_keys",
}

func (all *files) sshd(family image.Family) {
	if family == image.RedHat { // release 8 reads no sshd_config.d, and splits $OPTIONS as a shell would
		options := "OPTIONS=\"-o '" + strings.Join(sshdSettings, "' -o '") + "'\""
		all.add(live("/etc/sysconfig/sshd", lines(options), restart("sshd"), ""))
		return
	}
	all.add(live("/etc/ssh/sshd_config.d/00-huddle.conf", lines(sshdSettings...), "systemctl reload ssh", ""),
		live(unitFolder+"ssh.service", lines(earlySSH), reload, ""))
}

// earlySSH replaces Debian's unit, which waits for a network that the initrd has already set up.
// It waits for nothing, so that root can look into a boot that is slow or stuck.
const earlySSH = `[Unit]
Description=OpenSSH server
DefaultDependencies=no
Conflicts=shutdown.target
Before=shutdown.target
[Service]
Type=notify
EnvironmentFile=-/etc/default/ssh
ExecStart=/usr/sbin/sshd -D $SSHD_OPTS
ExecReload=/usr/sbin/sshd -t
ExecReload=/bin/kill -HUP $MAINPID
KillMode=process
OOMPolicy=continue
Restart=on-failure
RestartSec=3
RuntimeDirectory=sshd
RuntimeDirectoryPreserve=yes
StartupCPUWeight=2000`

// SSHNames returns a node's names and addresses, in lower case as ssh compares them.
func SSHNames(n *config.Node) (names []string) {
	for _, h := range hostsOf(n.Cluster, n) {
		for _, name := range append(h.names, h.address.String()) {
			names = append(names, strings.ToLower(name))
		}
	}
	return names
}
