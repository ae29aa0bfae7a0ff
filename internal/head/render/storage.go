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
	"github.com/huddle-hpc/huddle/internal/words"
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

// keepTrying mounts a server's folder. Users are kept out a little while for it, and root not at all. An automount
// will not do: a service that hides /home from itself sets one off, and fails with it.
const keepTrying = `[Unit]
Description=Mounting a server's folder
After=network.target
Before=remote-fs.target systemd-user-sessions.service
[Service]
RemainAfterExit=yes
ExecStartPre=-/usr/bin/timeout 15 ` + untilStarted + `
ExecStart=` + untilStarted

const untilStarted = `/bin/sh -c 'pause=0; until systemctl -q start -- "$$0" 2>/dev/null; do sleep $$((pause += pause < 30 ? 3 : 0)); done' %[1]s`

// sealing keeps even root from making files that the mount would hide. It reaches one level down,
// for homes that are in the image, and runs beside sshd's start, which takes longer.
// touch brings a folder up from the image, which has no flags, into the overlay.
const sealing = `[Unit]
Description=Closing a folder until it is mounted
DefaultDependencies=no
Before=local-fs-pre.target sysinit.target
[Service]
Type=oneshot
RemainAfterExit=yes
StartupCPUWeight=2000
ExecStart=-/bin/sh -c '[ -d "$$0" ] || mkdir -p "$$0"; exec find "$$0" -maxdepth 1 -type d -exec touch {} + -exec chattr +i {} +' %s`

// systemFolders are written to while a node boots, so nothing in them is sealed.
var systemFolders = []string{"dev", "etc", "run", "tmp", "var"}

// seal returns the command that undoes it, to follow another. A mount that is added to a running node is not sealed.
func (all *files) seal(folder string) (undo string) {
	if top, _, _ := strings.Cut(folder[1:], "/"); slices.Contains(systemFolders, top) {
		return ""
	}
	all.ownUnit("huddle-seal-"+unitName(folder)+".service", lines(fmt.Sprintf(sealing, unitWord(folder))), reload, "")
	return " && { find " + words.Quote(folder) + " -maxdepth 1 -type d -exec chattr -i {} + 2>/dev/null || :; }"
}

// mounts gives each entry a file that changes with it, so that a running node redoes that mount alone.
func (all *files) mounts(mounts []config.Mount) {
	fstab := lines()
	for _, m := range mounts {
		name, options := unitName(m.Path), m.Options+",nofail"
		unit, keeper := name+".mount", "huddle-mount-"+name+".service"
		byHand := hasOption(m, "noauto") || hasOption(m, "x-systemd.automount")
		kept := !byHand && (slices.Contains(remoteTypes, m.Type) || hasOption(m, "_netdev"))
		if kept {
			options = "x-systemd.mount-timeout=30," + options + ",noauto"
		}
		escape := fstabEscapes.Replace
		entry := fmt.Sprintf("%s %s %s %s 0 0", escape(m.Source), escape(m.Path), escape(m.Type), escape(options))
		fstab.line("%s", entry)
		carrier := unitFolder + unit + ".d/huddle.conf"
		switch automount := name + ".automount"; {
		case kept:
			all.ownUnit(keeper, lines("# "+entry, fmt.Sprintf(keepTrying, unitWord(unit))), stop(keeper, unit)+start(keeper, unit),
				retire(keeper, unit)+all.seal(m.Path))
		case hasOption(m, "x-systemd.automount"):
			all.add(live(carrier, lines("# "+entry), stop(unit)+start(automount), retire(unit, automount)))
		case !byHand:
			all.add(live(carrier, lines("# "+entry), stop(unit)+start(unit), retire(unit)))
		}
	}
	// Its path comes before theirs, and so does its command.
	all.add(live("/etc/fstab", fstab, reload, ""))
}

func minimalMounts(mounts []config.Mount) bundle.File {
	t := lines()
	for _, m := range mounts {
		if !hasOption(m, "noauto") {
			t.line("keep_trying %s", words.Quote(m.Type, m.Options, m.Source, m.Path))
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
		script := " && sh " + diskScriptPath
		release := script + " release " + words.Quote(d.Device)
		// Running the script itself first gives apply the reason for a refusal.
		use := fmt.Sprintf("%s use %s %s %s", script, words.Quote(d.Device), words.Quote(d.Type), words.Quote(d.Path))
		all.ownUnit(unit, lines("[Unit]", "Description=Scratch or swap", "Before=remote-fs.target systemd-user-sessions.service",
			"[Service]", "Type=oneshot", "RemainAfterExit=yes", "SyslogIdentifier=huddle-disk",
			fmt.Sprintf("ExecStart=/bin/sh %s use %s %s %s", diskScriptPath, unitWord(d.Device), unitWord(d.Type), unitWord(d.Path))),
			stop(unit)+release+use+" && "+reload+start(unit), retire(unit)+release)
	}
}
