package render

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/bundle"
	"github.com/huddle-hpc/huddle/internal/head/image"
)

var families = []image.Family{image.Debian, image.RedHat, image.Minimal}

const thousand = `nodes:
  n[0001-1000]:
    role: compute
    address: 10.0.1.1
    interfaces: {ib0: {address: 10.1.1.1}}
    files: {/etc/all: {template: all}, /etc/own: {template: own}}
`

func (f fixture) loadThousand() *Renderer {
	f.template("all", "{{range .Nodes}}{{.Name}} {{.Addresses.ib}}\n{{end}}")
	f.template("own", "{{.Node}}")
	return f.load(thousand)
}

func TestNodesShareWhatIsEqual(t *testing.T) {
	f := newFixture(t)
	r := f.loadThousand()
	first, last := f.files(r, "n0001", image.Debian), f.files(r, "n1000", image.Debian)
	for _, path := range []string{"/etc/hosts", "/etc/ssh/ssh_known_hosts", "/etc/all"} {
		if &find(first, path).Data[0] != &find(last, path).Data[0] {
			t.Errorf("%s is made for each node", path)
		}
	}
	for _, path := range []string{"/etc/hostname", "/etc/machine-id", "/etc/own"} {
		if reflect.DeepEqual(find(first, path), find(last, path)) {
			t.Errorf("%s is the same for two nodes", path)
		}
	}
	if again := f.files(f.loadThousand(), "n1000", image.Debian); !reflect.DeepEqual(last, again) {
		t.Error("the same configuration gave other files")
	}
	fileHas(t, first, "/etc/hosts", "\n10.0.0.1 head.cluster.internal head\n", "\n10.1.4.232 n1000-ib.cluster.internal n1000-ib\n")
	fileHas(t, first, "/etc/huddle/groups.yaml", `"all": "n[0001-1000]"`, `"compute": "n[0001-1000]"`, `"idle": ""`)
}

func BenchmarkThousandNodes(b *testing.B) {
	f := newFixture(b)
	c := f.loadThousand().Cluster
	for b.Loop() {
		r := New(c, f.keys)
		for _, n := range c.Nodes {
			if _, err := r.Files(n, image.Debian); err != nil {
				b.Fatal(err)
			}
		}
	}
}

func TestANodeOutsideATrialKeepsItsFiles(t *testing.T) {
	f := newFixture(t)
	old, tried := f.load(oneNode("")), f.load("domain: other\n"+oneNode(""))
	b, err := tried.Files(old.Cluster.Node("n1"), image.Debian)
	if err != nil || !reflect.DeepEqual(b, f.files(old, "n1", image.Debian)) {
		t.Errorf("it got the trial's files, or %v", err)
	}
}

func TestTheSitesFilesReplaceOurs(t *testing.T) {
	f := newFixture(t)
	const files = `files: {/etc/chrony/chrony.conf: {content: mine}, /etc/hostname: {content: x, then: own}, /root/.ssh/authorized_keys: {content: k}}`
	b := f.node(image.Debian, files)
	if got := find(b, "/etc/chrony/chrony.conf"); string(got.Data) != "mine" || !strings.Contains(got.Then, "restart chrony") {
		t.Errorf("got %+v", got)
	}
	if got := find(b, "/etc/hostname"); got.Then != "own" || got.Reboot {
		t.Errorf("got %+v", got)
	}
	fileHas(t, b, rootKeysPath, f.keys.Login)
	for i := range b[1:] {
		if b[i].Path >= b[i+1].Path {
			t.Errorf("%s comes before %s", b[i].Path, b[i+1].Path)
		}
	}
	if ordinary := f.node("", "image: none, "+files); len(ordinary) != 3 {
		t.Errorf("a node with its own system got %d files", len(ordinary))
	}
}

func TestWhatCannotWorkIsRefused(t *testing.T) {
	f := newFixture(t)
	for keys, want := range map[string]string{
		"services: [slurmd]":                                   "give n1 services: none",
		"disks: {/dev/sda: {type: swap}}":                      "cannot set up services or disks",
		"files: {/etc/ssh/ssh_host_ed25519_key: {content: x}}": "a booted node makes its own",
	} {
		r := f.load(oneNode(keys))
		_, err := r.Files(r.Cluster.Nodes[0], image.Minimal)
		has(t, fmt.Sprint(err), want)
	}
	r := f.load(oneNode("disks: {/dev/" + strings.Repeat("a-", 50) + ": {type: swap}}"))
	_, err := r.Files(r.Cluster.Nodes[0], image.Debian)
	has(t, fmt.Sprint(err), "too long for systemd")
}

func TestPartsThatAreOffAreNotUsed(t *testing.T) {
	f := newFixture(t)
	r := f.load("head: {interface: eth1, address: 10.0.0.1, off: [dns, time, log, nfs], resolvers: [127.0.0.53, 10.0.0.9]}\n" + oneNode(""))
	for _, family := range families {
		b := f.files(r, "n1", family)
		fileHas(t, b, "/etc/resolv.conf", "nameserver 10.0.0.9\n", "!127.", "!10.0.0.1")
		for _, file := range b {
			has(t, file.Path+string(file.Data), "!chrony", "!syslog", "!clock")
		}
	}
	fileHas(t, f.files(r, "n1", image.Debian), "/etc/fstab", "10.0.0.1:/home /home nfs")
}

// effects says what a running node does when it goes from one bundle to another.
func effects(old, now bundle.Bundle) string {
	var all []string
	note := func(f bundle.File, command string) {
		if all = append(all, command); f.Reboot {
			all = append(all, "REBOOT")
		}
	}
	for _, f := range old {
		if find(now, f.Path).Path == "" {
			note(f, f.Gone)
		}
	}
	for _, f := range now {
		if was := find(old, f.Path); was.Path == "" || !slices.Equal(was.Data, f.Data) || was.Link != f.Link {
			note(f, f.Then)
		}
	}
	return strings.Join(all, "\n")
}

func TestChangesTakeEffect(t *testing.T) {
	f := newFixture(t)
	const data = "mounts: {/data: {source: 'store:/a'}}"
	for _, c := range []struct {
		from, to string
		want     []string
	}{
		{"", "services: [slurmd]", []string{"start -- slurmd.service", "!REBOOT"}},
		{"services: [slurmd]", "", []string{"stop -- slurmd.service", "!REBOOT"}},
		{"services: [ssh, sshd, rsyslog]", "", []string{"!-- ssh", "!-- rsyslog"}},
		{"", data, []string{"start -- huddle-mount-data.service data.mount", "!home", "!REBOOT"}},
		{data, "mounts: {/data: {source: 'store:/b'}}", []string{"stop -- data.mount", "start -- huddle-mount-data.service data.mount"}},
		{data, "", []string{"stop -- data.mount", "!start"}},
		{"", "mounts: {/data: {source: 'store:/a', options: noauto}}", []string{"!start"}},
		{"disks: {/dev/sda: {type: swap}}", "", []string{"release /dev/sda", "!REBOOT"}},
		{"", "interfaces: {ib0: {address: 10.1.0.1}}", []string{"modprobe ib_ipoib", "!REBOOT"}},
		{"", "gateway: 10.0.0.9", []string{"REBOOT", "!networkctl", "!nmcli"}},
		{"", "interfaces: {v: {id: 5}}", []string{"REBOOT", "!networkctl", "!nmcli"}},
		{"", "interfaces: {b: {members: [x, y], boot: true}}", []string{"REBOOT", "!networkctl", "!nmcli"}},
	} {
		for _, family := range []image.Family{image.Debian, image.RedHat} {
			t.Run(fmt.Sprint(family, c.from, " to ", c.to), func(t *testing.T) {
				has(t, effects(f.node(family, c.from), f.node(family, c.to)), c.want...)
			})
		}
	}
}

func TestNoReloadSeesWhatAwaitsAReboot(t *testing.T) {
	for _, file := range newFixture(t).node(image.Debian, everyInterface) {
		if file.Reboot && strings.HasPrefix(file.Path, networkdFolder) && !strings.HasSuffix(file.Path, ".link") {
			t.Errorf("networkctl reload would take up %s", file.Path)
		}
	}
}
