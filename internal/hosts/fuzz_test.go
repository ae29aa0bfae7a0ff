package hosts

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func FuzzHostFile(f *testing.F) {
	for _, seed := range []string{"n1 n[5-8]!n6 slots = 4\r\nn1:2 # c", "root@gw port=2222\n[::1]:3, fe80::1%eth0 user=a cpu=1"} {
		f.Add(seed)
	}
	read := func(text string) ([]Node, error) {
		return Selection{Hostfiles: []string{stdinPath}, Stdin: strings.NewReader(text)}.Nodes()
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.ContainsAny(text, "*?") || strings.Count(text, "@") != strings.Count(text, "root@gw") {
			return // groups are this machine's
		}
		nodes, err := read(text)
		if err != nil {
			if strings.Contains(err.Error(), "\n") {
				t.Errorf("the error has several lines: %v", err)
			}
			return
		}
		// What was read can be written one node a line, and means the same.
		var plain strings.Builder
		names := map[string]bool{}
		for _, n := range nodes[:min(len(nodes), 100)] {
			if err := checkNode(n); err != nil || names[n.Name] || n.Slots() < 0 {
				t.Fatalf("got %+v, %v", n, err)
			}
			names[n.Name] = true
			if plain.WriteString("\n" + n.Host); n.Port != 0 {
				fmt.Fprint(&plain, " port=", n.Port)
			}
		}
		again, err := read(plain.String())
		if err != nil || len(again) != len(names) {
			t.Fatalf("%q gave %v, %v", &plain, again, err)
		}
		for i, n := range again {
			if n.Host != nodes[i].Host || n.Port != nodes[i].Port {
				t.Errorf("%+v became %+v", nodes[i], n)
			}
		}
	})
}

func FuzzGroupFile(f *testing.F) {
	f.Add("a: &a\n  x: &x [n1, 'n[2-3]']\n  y: |\n    p # q\nb:\n  <<: *a\n  z: *x\n")
	f.Add("[Main]\ndefault: s\n[s,t]\nmap = echo \\\n  $GROUP ${SOURCE}\n")
	path := filepath.Join(f.TempDir(), "groups")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, read := range []func(string) ([]source, error){yamlSources, confSources} {
			if _, err := read(path); err != nil && (!strings.HasPrefix(err.Error(), path+":") || strings.Contains(err.Error(), "\n")) {
				t.Errorf("want one line that names the file, not %q", err)
			}
		}
	})
}

func BenchmarkLargeGroupFile(b *testing.B) {
	text := []byte("racks:\n")
	for i := range 50_000 {
		text = fmt.Appendf(text, "  r%d: r%[1]dn[1-4]\n", i)
	}
	path := filepath.Join(b.TempDir(), "groups.yaml")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if _, err := yamlSources(path); err != nil {
			b.Fatal(err)
		}
	}
}
