package render

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/bundle"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/words"
)

const (
	unitFolder  = "/etc/systemd/system/"
	longestUnit = 255
	reload      = "systemctl daemon-reload"
)

// restart leaves alone a service that the image lacks.
func restart(unit string) string {
	return fmt.Sprintf("! systemctl cat %[1]s >/dev/null 2>&1 || systemctl restart %[1]s", unit)
}

// A layout has the names that differ between families.
type layout struct{ ssh, network, chrony, chronyConfig, logInput string }

var layouts = map[image.Family]layout{
	image.Debian: {"ssh.service", "systemd-networkd.service", "chrony.service", "/etc/chrony/chrony.conf",
		"module(load=\"imuxsock\")\nmodule(load=\"imklog\")"},
	image.RedHat: {"sshd.service", "NetworkManager.service", "chronyd.service", "/etc/chrony.conf",
		"module(load=\"imjournal\" StateFile=\"/run/rsyslog-journal\")"},
}

// needless units wait for the network, make host keys, take over resolv.conf, redo at each boot
// what the image has, or load drivers for a desktop and for Kerberos.
var needless = []string{
	"systemd-networkd-wait-online.service", "NetworkManager-wait-online.service",
	"sshd-keygen.target", "sshd-keygen.service", "systemd-resolved.service",
	"ldconfig.service", "systemd-hwdb-update.service", "systemd-journal-catalog-update.service",
	"modprobe@drm.service", "nfs-client.target",
}

// units returns those that every node runs.
func (s *site) units(family image.Family) []string {
	l := layouts[family]
	units := []string{l.ssh, l.network, "remote-fs.target"}
	if !s.Head.Off[config.Time] {
		units = append(units, l.chrony)
	}
	if !s.Head.Off[config.Log] {
		units = append(units, "rsyslog.service")
	}
	return units
}

// enable returns the link that starts a unit at boot. systemd goes by its name alone.
func enable(unit string) bundle.File {
	file := unit
	if template, _, isInstance := strings.Cut(unit, "@"); isInstance {
		file = template + "@" + path.Ext(unit)
	}
	return bundle.File{Path: unitFolder + "multi-user.target.wants/" + unit, Link: "/usr/lib/systemd/system/" + file}
}

func (all *files) systemd(s *site, family image.Family) {
	l, head := layouts[family], s.Head.Address.Addr()
	for _, unit := range s.units(family) {
		all.add(enable(unit))
	}
	all.sshd(family)
	all.add(plain(diskScriptPath, diskScript), live("/etc/systemd/journald.conf.d/huddle.conf",
		lines("[Journal]", "Storage=volatile", "RuntimeMaxUse=8M", "RuntimeMaxFileSize=2M"), restart("systemd-journald"), ""))
	daemon := func(unit, path string, content text) {
		all.add(live(path, content, restart(unit), fmt.Sprintf("[ ! -e %s ] || %s", path, restart(unit))))
	}
	if !s.Head.Off[config.Time] {
		daemon(l.chrony, l.chronyConfig, lines(fmt.Sprintf("server %s iburst maxpoll 8", head), "makestep 1 -1", "rtcsync"))
	}
	if !s.Head.Off[config.Log] {
		daemon("rsyslog.service", "/etc/rsyslog.conf", lines(l.logInput, fmt.Sprintf(forwarding, head, boot.LogPort)))
	}
}

// forwarding holds messages for an absent head, and drops them rather than make anyone wait.
const forwarding = `action(type="omfwd" target="%s" port="%d" protocol="tcp" KeepAlive="on"
	queue.type="LinkedList" queue.size="5000" queue.timeoutEnqueue="0" queue.timeoutShutdown="500"
	action.resumeRetryCount="-1" action.resumeInterval="2" action.resumeIntervalMax="20")
include(file="/etc/rsyslog.d/*.conf" mode="optional")`

var unitTypes = []string{".service", ".socket", ".timer", ".target", ".path", ".mount", ".automount", ".swap"}

// unit returns a service's full name. Either family's name for it will do.
func (l layout) unit(name string) string {
	if !slices.Contains(unitTypes, path.Ext(name)) {
		name += ".service"
	}
	for _, other := range layouts {
		name = cmp.Or(map[string]string{other.ssh: l.ssh, other.chrony: l.chrony}[name], name)
	}
	return name
}

// services enables the node's own units beside ours, and masks what is needless unless it is among them.
func (all *files) services(n *config.Node, l layout, ours []string) {
	var wanted []string
	for _, unit := range n.Services {
		unit = l.unit(unit)
		if wanted = append(wanted, unit); !slices.Contains(ours, unit) {
			link := enable(unit)
			link.Then, link.Gone = reload+start(unit), retire(unit)
			all.add(link)
		}
	}
	for _, unit := range needless {
		if !slices.Contains(wanted, unit) {
			all.add(bundle.File{Path: unitFolder + unit, Link: "/dev/null", Then: reload, Gone: reload})
		}
	}
}

// ownUnit adds a unit and enables it. With no command, it waits for a boot.
func (all *files) ownUnit(unit string, content text, then, gone string) {
	link, file := enable(unit), live(unitFolder+unit, content, then, gone)
	link.Link, file.Reboot = file.Path, then == ""
	all.add(link, file)
}

// stop puts up with units that systemd has never heard of, which is its exit code 5.
func stop(units ...string) string {
	var steps []string
	for _, unit := range units {
		steps = append(steps, "{ systemctl stop -- "+words.Quote(unit)+" || [ $? = 5 ]; }")
	}
	return strings.Join(steps, " && ")
}

// retire also keeps a unit that had failed from marking the node as degraded.
func retire(units ...string) string {
	return stop(units...) + " && { systemctl reset-failed -- " + words.Quote(units...) + " 2>/dev/null || :; }"
}

// start follows another command.
func start(units ...string) string { return " && systemctl start -- " + words.Quote(units...) }
