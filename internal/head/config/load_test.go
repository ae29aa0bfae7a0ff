package config

import (
	"flag"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/huddle-hpc/huddle/internal/yamlfile"
)

const base = `head: {interface: eth1, address: 10.0.0.1}
networks: {boot: {range: 10.0.0.0/16}, ib: {range: 10.1.0.0/16, mtu: 2044}}
images: {default: {debian: bookworm}}
`

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still give another
	m.Run()
}

// write makes cluster.yaml, and other files from pairs of name and text.
func write(t testing.TB, text string, others ...string) string {
	dir := t.TempDir()
	others = append(others, "cluster.yaml", text)
	for i := 0; i < len(others); i += 2 {
		path := filepath.Join(dir, others[i])
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		} else if err := os.WriteFile(path, []byte(others[i+1]), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, "cluster.yaml")
}

func mustLoad(t testing.TB, text string, others ...string) *Cluster {
	t.Helper()
	c, err := Load(write(t, text, others...))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// has checks values, each given as "NODE KEY=VALUE". A list's items have spaces between them.
func has(t *testing.T, c *Cluster, wants ...string) {
	t.Helper()
	for _, want := range wants {
		node, rest, _ := strings.Cut(want, " ")
		key, text, _ := strings.Cut(rest, "=")
		var got []string
		for _, v := range c.Node(node).Values() {
			if v.Key == key {
				got = append(got, v.Value)
			}
		}
		if strings.Join(got, " ") != text {
			t.Errorf("%s: got %q", want, got)
		}
	}
}

func TestTheManualsExamplesLoad(t *testing.T) {
	page, err := os.ReadFile("../../../docs/cluster-file.md")
	if err != nil {
		t.Fatal(err)
	}
	var examples []string
	for _, rest := range strings.Split(string(page), "```yaml\n")[1:] {
		example, _, _ := strings.Cut(rest, "```")
		examples = append(examples, example)
	}
	has(t, mustLoad(t, examples[0]), "n002 address=10.0.1.2", "n256 address=10.0.2.0", "n999 interfaces.ib0.address=10.1.4.231/16",
		"n999 interfaces.ib0.type=infiniband", "n999 interfaces.ib0.mtu=2044", "n003 bmc.address=10.2.1.3", "n001 mac=52:54:00:00:00:01",
		"n001 gateway=10.0.0.1", "n001 overlay=50%", "n001 services=slurmd", "store image=none")

	text := strings.Replace(base, "ib:", "data: {range: 10.20.0.0/16}, ib:", 1) + "nodes:\n  n1:\n    address: 10.0.1.1\n    " + strings.ReplaceAll(examples[1], "\n", "\n    ")
	c := mustLoad(t, text, "munge.key", "key", "issue.tmpl", "{{.Name | anything}}")
	has(t, c, "n1 interfaces.link.address=192.168.7.1/32", "n1 interfaces.link.peer=192.168.7.2", "n1 mounts./data.type=nfs",
		"n1 files./etc/munge/munge.key.mode=0600", "n1 disks./dev/nvme0n1p2.type=swap")
	var order []string
	for _, i := range c.Node("n1").Interfaces {
		order = append(order, fmt.Sprint(i.Name, ":", i.Kind, ":", i.Boot))
	}
	if got := strings.Join(order, " "); got != "link:ethernet:false eno1:ethernet:false eno2:ethernet:false ib0:infiniband:false bond0:bond:true data:vlan:false" {
		t.Error(got)
	}
}

func TestInheritance(t *testing.T) {
	c := mustLoad(t, base+`
defaults:
  kernel_args: [quiet, console=tty0, console=ttyS0]
  services: a b
  vars: {governor: none, answer: no, octal: 0644, time: 12:30:00}
  bmc: {user: admin, address: "%h-bmc:8443"}
  files: {/etc/motd: {content: all, mode: 0640}, /bin/x: {content: x, mode: "4755"}}
roles:
  big: {services: [-a, c], root: Shared, overlay: 2 GiB, files: {/etc/motd: {link: /etc/issue}}}
  idle:
nodes:
  n1: {role: none, kernel_args: [-console, hugepages=4, x, hugepages=4], bmc: none}
  n[1-2]: {overlay: 1g, files: {/etc/motd: none}, kernel_args: [console=tty0]}
  n[1-4]: {role: big, address: 10.0.0.254, overlay: 10%}
  n[3-4]: {overlay: 1g, services: none}
  n[2-3]: {overlay: 1G, bmc: {user: root}}
`)
	has(t, c, "n1 role=none", "n1 root=ram", "n1 services=a b", "n1 kernel_args=quiet hugepages=4 x hugepages=4", "n1 bmc.address=",
		"n2 kernel_args=quiet console=ttyS0 console=tty0", "n2 services=b c", "n2 root=shared", "n2 overlay=1g", "n2 files./etc/motd.link=",
		"n2 bmc.user=root", "n4 bmc.user=admin", "n4 bmc.address=n4-bmc:8443", "n3 address=10.0.1.0", "n3 services=",
		"n3 files./etc/motd.link=/etc/issue", "n3 files./bin/x.mode=4755", "n3 gateway=",
		"n1 vars.governor=none", "n1 vars.answer=no", "n1 vars.octal=0644", "n1 vars.time=12:30:00")
	for _, want := range []Value{
		{"services", "b", "defaults", "cluster.yaml:7"}, {"services", "c", "role big", "cluster.yaml:12"},
		{"address", "10.0.0.255", "n[1-4]", "cluster.yaml:17"}, {"image", "default", "default", ""},
	} {
		if !slices.Contains(c.Node("n2").Values(), want) {
			t.Errorf("no %v in %v", want, c.Node("n2").Values())
		}
	}
}

func TestDefaults(t *testing.T) {
	if c := mustLoad(t, base); c.Head.Homes != "/home" || c.Head.Name != "head" || c.Domain != "cluster.internal" || c.Head.Address.Bits() != 16 {
		t.Error(c)
	}
	if c := mustLoad(t, `nodes: {"n[1-8]": {}, a.example.org: {address: 192.0.2.1}}`); c.Head.Homes != "" || len(c.Nodes) != 9 || c.Nodes[0].Image != "" {
		t.Error(c)
	}
}

func TestWaysToCount(t *testing.T) {
	for text, want := range map[string]string{
		"10.0.1.1": "10.0.1.4", "10.0.1.1/16": "10.0.1.4", "10.0.1.254 - 10.0.2.1": "10.0.2.1", "10.0.1.5-8": "10.0.1.8",
		`"10.0.[1-2].[1-2]"`: "10.0.2.2", `"10.0.1.[1-7/2]"`: "10.0.1.7",
	} {
		has(t, mustLoad(t, base+"nodes:\n  r[1-2]n[1-2]: {address: "+text+"}"), "r2n2 address="+want)
	}
}

func TestEverySpellingOfAMACIsTheSameNode(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		mac := MAC(rapid.SliceOfN(rapid.Byte(), 6, 6).Draw(t, "mac"))
		mac[0] = mac[0]&^1 | 2
		digits := fmt.Sprintf("%x", mac[:])
		text := rapid.SampledFrom([]string{
			mac.String(), strings.ReplaceAll(mac.String(), ":", "-"), digits, digits[:4] + "." + digits[4:8] + "." + digits[8:],
			digits[:6] + "-" + digits[6:], fmt.Sprintf("%x:%x:%x:%x:%x:%x", mac[0], mac[1], mac[2], mac[3], mac[4], mac[5]),
		}).Draw(t, "form")
		if rapid.Bool().Draw(t, "upper") {
			text = strings.ToUpper(text)
		}
		c, err := inMemory(base + "nodes:\n  n1: {address: 10.0.1.1, mac: " + text + "}").Load()
		if err != nil || c.ByMAC(mac) == nil {
			t.Fatal(text, err)
		}
	})
	for _, text := range []string{"52:54:00:12:34:56", "525400123456", "5254001234e5"} { // YAML's base 60, integer and float
		has(t, mustLoad(t, "nodes:\n  n1:\n    mac: "+text), "n1 mac="+net.HardwareAddr(macBytes(text)).String())
	}
}

func inMemory(text string) Source {
	return Source{Main: "/cluster.yaml", Files: map[string][]byte{"cluster.yaml": []byte(text)}}
}

func TestAnchorsAndWindows(t *testing.T) {
	text := base + "x-a: &a {overlay: 1g, services: [x]}\nnodes:\n  n1: {<<: *a, address: 10.0.1.1, overlay: 2g}\n  n2:\n    <<: [*a]\n    address: 10.0.1.2\n"
	for _, text := range []string{text, yamlfile.ByteOrder + strings.ReplaceAll(text, "\n", "\r\n"), "---\n" + text + "---\n"} {
		has(t, mustLoad(t, text), "n1 overlay=2g", "n2 overlay=1g", "n2 services=x")
	}
}

func TestASourceNeedsNoDisk(t *testing.T) {
	path := write(t, base+`include: ["*.yaml", racks/*.yaml, racks/a.yaml]`,
		"racks/a.yaml", "nodes: {a1: {address: 10.0.1.1, files: {/x: {source: x}}, bmc: {address: b, password_file: pass}}}",
		"racks/x", "hello", "racks/pass", "secret", "racks/.#a.yaml", "[", "racks/b.yaml", "# none yet")
	c, err := Load(path)
	if err != nil {
		t.Fatal(err)
	} else if got := names(c.Source.Files); !slices.Equal(got, []string{"cluster.yaml", "racks/a.yaml", "racks/b.yaml", "racks/x"}) {
		t.Error(got)
	}
	os.RemoveAll(filepath.Dir(path))
	c.Source.Main = "/moved/cluster.yaml"
	if c, err = c.Source.Load(); err != nil || string(c.Nodes[0].Files[0].Data) != "hello" || c.Nodes[0].BMC.PasswordFile != "/moved/racks/pass" {
		t.Error(c, err)
	}
}

func TestSelect(t *testing.T) {
	loaded := mustLoad(t, "roles: {gpu: {}, idle: {}}\nnodes:\n  n[1-10]:\n  n[3-4]: {role: gpu}\n")
	for _, c := range []*Cluster{loaded, {Roles: loaded.Roles, Nodes: loaded.Nodes}} {
		for text, want := range map[string]string{
			"@*": "n1 n2 n3 n5 n6 n7 n8 n9 n10", "@gpu,n1*": "n1 n3 n10", "@all!n[5-9]": "n1 n2 n3 n10", "@idle": "", "n[1-1000000000]": "there is no node n[11-1000000000]",
			"@gpus": `did you mean "gpu"`, "n[2-1]": "n[2-1]", " ": "missing",
		} {
			nodes, err := c.Select([]string{text}, []string{"n4"})
			var got []string
			for _, n := range nodes {
				got = append(got, n.Name)
			}
			if err == nil && strings.Join(got, " ") != want || err != nil && (want == "" || !strings.Contains(err.Error(), want)) {
				t.Errorf("%q: %v, %v", text, got, err)
			}
		}
		if c.ByMAC(MAC{}) != nil || c.ByAddress(netip.Addr{}) != nil {
			t.Error("a node was found by what it does not have")
		}
	}
}

func manyNodes(count int) Source {
	var text strings.Builder
	fmt.Fprintf(&text, "%sroles: {c: {services: [a], files: {/x: {content: x}}}}\nnodes:\n  n[1-%d]: "+
		"{role: c, address: 10.0.1.1, bmc: {address: 10.2.1.1}, interfaces: {ib0: {address: 10.1.1.1}}}\n", base, count)
	for i := range count {
		fmt.Fprintf(&text, "  n%d: {mac: \"52:54:00:00:%02x:%02x\"}\n", i+1, i>>8, i&255)
	}
	return inMemory(text.String())
}

func BenchmarkLoad(b *testing.B) {
	for _, count := range []int{1000, 10_000, 60_000} {
		source := manyNodes(count)
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				trees.Clear()
				if _, err := source.Load(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestANodeWithItsOwnSystemShowsOnlyWhatItGets(t *testing.T) {
	c := mustLoad(t, base+"defaults: {mounts: {/a: {source: x}}, disks: {/dev/a: {type: swap}}}\nnodes: {n1: {image: none}}")
	if values := c.Node("n1").Values(); len(values) != 1 {
		t.Error(values)
	}
}

func TestAClusterIsReusedOnlyForTheSameFiles(t *testing.T) {
	for name, isSame := range map[string]bool{"unnamed": true, "cluster.yaml": false, "racks/a.yaml": false, "racks/b.yaml": false, "motd": false} {
		path := write(t, "include: racks/*.yaml\ndefaults: {files: {/a: {source: motd}}}", "racks/a.yaml", "nodes: {n1: {}}", "motd", "x")
		old, err := Load(path)
		if err != nil {
			t.Fatal(err)
		} else if err := os.WriteFile(old.Source.Path(name), []byte("name: other"), 0o644); err != nil {
			t.Fatal(err)
		}
		if c, err := OnDisk(path).Reload(nil, old); err != nil || (c == old) != isSame {
			t.Errorf("after writing %s: reused %t, %v", name, c == old, err)
		}
	}
}

func TestAFullNameThatTheFileWouldDropIsRefused(t *testing.T) {
	for name, refused := range map[string]bool{"none": true, "None": false, "none other": false} {
		if _, err := SpellUser("full_name", name); (err != nil) != refused {
			t.Errorf("%q: %v", name, err)
		}
	}
	if c := mustLoad(t, "users: {ann: {uid: 10000, full_name: none}}"); c.User("ann").FullName != "" {
		t.Errorf("the file gives %q", c.User("ann").FullName)
	}
}
