package render

import (
	"cmp"
	_ "embed"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/bundle"
	"github.com/huddle-hpc/huddle/internal/head/config"
)

// mountsOf returns the homes and the node's own mounts, outer folders first.
func (s *site) mountsOf(n *config.Node) []config.Mount {
	mounts, homes, head := slices.Clone(n.Mounts), s.Head.Homes, s.Head.Address.Addr()
	if homes != "" && !slices.ContainsFunc(mounts, func(m config.Mount) bool { return m.Path == homes }) &&
		!slices.ContainsFunc(n.Disks, func(d config.Disk) bool { return d.Path == homes }) {
		mounts = append(mounts, config.Mount{Path: homes, Source: fmt.Sprint(head, ":", homes), Type: "nfs", Options: "vers=4.2,hard,nosuid,nodev"})
	}
	for i, m := range mounts {
		// With the server's address among the options, the kernel needs no mount.nfs.
		server, _, _ := strings.Cut(m.Source, ":")
		if _, err := netip.ParseAddr(server); err == nil && strings.HasPrefix(m.Type, "nfs") && !hasOption(m, "addr") {
			m.Options += ",addr=" + server
		}
		mounts[i].Options, mounts[i].Type = cmp.Or(strings.TrimPrefix(m.Options, ","), "defaults"), cmp.Or(m.Type, "auto")
	}
	slices.SortStableFunc(mounts, func(a, b config.Mount) int { return strings.Compare(a.Path, b.Path) })
	return mounts
}

func hasOption(m config.Mount, name string) bool {
	return strings.Contains(","+m.Options+",", ","+name+",") || strings.Contains(","+m.Options, ","+name+"=")
}

var remoteTypes = []string{"nfs", "nfs4", "cifs", "smb3", "lustre", "beegfs", "ceph", "glusterfs"}

var fstabEscapes = strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, "\r", `\015`, `\`, `\134`, "#", `\043`)

// mounts has a server's folders mounted at first use. So nothing waits for them at boot,
// and each use tries again while the server is away.
func (all *files) mounts(mounts []config.Mount) {
	fstab := lines()
	for _, m := range mounts {
		name, options := unitName(m.Path), m.Options+",nofail"
		unit := name + ".mount"
		release := stop(unit) + " && " + stop(name+".automount") // in this order, a busy mount stays
		if (slices.Contains(remoteTypes, m.Type) || hasOption(m, "_netdev")) && !hasOption(m, "noauto") {
			unit, options = name+".automount", "x-systemd.mount-timeout=30,"+options+",x-systemd.automount"
		}
		then := release + " && " + reload
		if !hasOption(m, "noauto") {
			then += " && systemctl start -- " + shellWord(unit)
		}
		escape := fstabEscapes.Replace
		entry := fmt.Sprintf("%s %s %s %s 0 0", escape(m.Source), escape(m.Path), escape(m.Type), escape(options))
		fstab.line("%s", entry)
		// This file changes with the entry, so that a running node redoes that mount alone.
		all.add(live(unitFolder+name+".mount.d/huddle.conf", lines("# "+entry, "[Unit]", "StartLimitIntervalSec=0"), then, release))
	}
	all.add(live("/etc/fstab", fstab, reload, ""))
}

func minimalMounts(mounts []config.Mount) bundle.File {
	t := lines()
	for _, m := range mounts {
		if !hasOption(m, "noauto") {
			t.line("keep_trying %s %s %s %s", shellWord(m.Type), shellWord(m.Options), shellWord(m.Source), shellWord(m.Path))
		}
	}
	return atBoot("/etc/huddle/mounts", t)
}

//go:embed disk.sh
var diskScript []byte

const diskScriptPath = "/etc/huddle/disk.sh"

// disks are ready before users can log in and before services that wait for file systems. Root does not wait.
func (all *files) disks(n *config.Node) {
	for _, d := range n.Disks {
		unit := "huddle-disk-" + unitName(d.Device) + ".service"
		release := fmt.Sprintf("%s && sh %s release %s", stop(unit), diskScriptPath, shellWord(d.Device))
		link := enable(unit)
		link.Link = unitFolder + unit
		all.add(link, live(link.Link, lines("[Unit]", "Description=Scratch or swap", "Before=remote-fs.target systemd-user-sessions.service",
			"[Service]", "Type=oneshot", "RemainAfterExit=yes", "SyslogIdentifier=huddle-disk",
			fmt.Sprintf("ExecStart=/bin/sh %s use %s %s %s", diskScriptPath, unitWord(d.Device), unitWord(d.Type), unitWord(d.Path))),
			fmt.Sprintf("%s && %s && sh %s use %s %s %s && systemctl start -- %s", release, reload,
				diskScriptPath, shellWord(d.Device), shellWord(d.Type), shellWord(d.Path), shellWord(unit)), release))
	}
}
