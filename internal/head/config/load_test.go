package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const base = `head: {interface: eth1, address: 10.0.0.1}
networks: {boot: {range: 10.0.0.0/16}, ib: {range: 10.1.0.0/16, mtu: 2044}}
images: {default: {debian: bookworm}}
`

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
		values := c.Values()
		if node != "-" {
			values = c.Node(node).Values()
		}
		var got []string
		for _, v := range values {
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
		"n001 gateway=10.0.0.1", "n001 overlay=50%", "n001 services=slurmd", "store image=none", "- head.homes=/home")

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
