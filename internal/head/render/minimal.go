package render

import (
	_ "embed"
	"strings"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/bundle"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/sntp"
	"github.com/huddle-hpc/huddle/internal/sshd"
	"github.com/huddle-hpc/huddle/internal/words"
)

//go:embed start.sh
var startScript []byte

// minimal is for busybox's init.
func (all *files) minimal(s *site) {
	const huddle = "/usr/local/bin/huddle"
	head := s.Head.Address.Addr()
	inittab := lines("::sysinit:/bin/sh /etc/huddle/start.sh", "::ctrlaltdel:reboot", "::shutdown:sync")
	inittab.line("::respawn:%s %s %s %s", huddle, sshd.Argument, boot.HostKeyPath, boot.HostCertPath)
	if !s.Head.Off[config.Time] {
		inittab.line("::respawn:/bin/sh -c '%s %s %s 2>/dev/null && sleep 600 || sleep 10'", huddle, sntp.Argument, head)
	}
	if !s.Head.Off[config.Log] {
		inittab.line("::respawn:syslogd -n -R %s:%d\n::respawn:klogd -n", head, boot.LogPort)
	}
	all.add(atBoot("/etc/inittab", inittab), atBoot("/etc/huddle/start.sh", startScript))
}

// minimalNetwork is a part of start.sh.
func minimalNetwork(devices []*device) bundle.File {
	t := lines()
	name := func(d *device) string {
		if d.isCard() && d.hasMAC() {
			return `"$card_` + strings.ReplaceAll(d.MAC.String(), ":", "") + `"`
		}
		return words.Quote(d.Name)
	}
	for _, d := range devices { // before a bond changes their MACs
		if d.Kind == config.InfiniBand {
			t.line("modprobe ib_ipoib")
		}
		if d.isCard() && d.hasMAC() {
			t.line("%s=$(card %s)", strings.Trim(name(d), `"$`), d.MAC)
		}
	}
	for _, d := range devices {
		switch d.Kind {
		case config.Bond:
			t.line("bond %s %s", name(d), words.Quote(d.bondMode()))
			if d.hasMAC() {
				t.line("ip link set dev %s address %s", name(d), d.MAC)
			}
			for _, member := range devices {
				if member.bond == d {
					t.line("join %s %s", name(d), name(member))
				}
			}
		case config.VLAN:
			t.line("modprobe 8021q\nip link set dev %s up", name(d.parent))
			t.line("ip link add link %s name %s type vlan id %d", name(d.parent), name(d), d.ID)
		}
		if d.MTU > 0 {
			t.line("ip link set dev %s mtu %d", name(d), d.MTU)
		}
		if d.Peer.IsValid() {
			t.line("ip address add %s peer %s dev %s", d.Address.Addr(), alone(d.Peer), name(d))
		} else if d.Address.IsValid() && !d.booted {
			t.line("ip address add %s broadcast + dev %s", d.Address, name(d))
		}
		t.line("ip link set dev %s up", name(d))
		if d.gateway.IsValid() {
			t.line("ip route replace default via %s dev %s", d.gateway, name(d))
		}
	}
	return atBoot("/etc/huddle/network", t)
}
