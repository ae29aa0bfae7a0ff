package render

import (
	"slices"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/bundle"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/head/keys"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

const base = `
networks: {boot: {range: 10.0.0.0/16}, ib: {range: 10.1.0.0/16, mtu: 2044}, data: {range: 10.2.0.0/16}}
images: {default: {debian: bookworm}}
roles: {compute: {}, idle: {}}
`

const usualHead = "head: {interface: eth1, address: 10.0.0.1}\n"

// A fixture is a head in a folder.
type fixture struct {
	testing.TB
	paths.Paths
	keys *keys.Keys
}

func newFixture(t testing.TB) fixture {
	p := paths.In(sshtest.Dir(t) + "/the head")
	k, err := keys.Open(p)
	if err != nil {
		t.Fatal(err)
	}
	return fixture{t, p, k}
}

func (f fixture) load(yaml string) *Renderer {
	f.Helper()
	if !strings.Contains(yaml, "head:") {
		yaml = usualHead + yaml
	}
	sshtest.WriteTo(f, f.Config, base+yaml)
	c, err := config.Load(f.Config)
	if err != nil {
		f.Fatal(err)
	}
	return New(c, f.keys)
}

// node renders n1, which has these keys.
func (f fixture) node(family image.Family, keys string) bundle.Bundle {
	f.Helper()
	return f.files(f.load(oneNode(keys)), "n1", family)
}

func oneNode(keys string) string {
	return "nodes: {n1: {mac: '52:54:00:00:00:01', address: 10.0.1.1, " + keys + "}}"
}

func (f fixture) files(r *Renderer, node string, family image.Family) bundle.Bundle {
	f.Helper()
	b, err := r.Files(r.Cluster.Node(node), family)
	if err != nil {
		f.Fatal(err)
	}
	return b
}

func (f fixture) install(b bundle.Bundle) (root string) {
	f.Helper()
	root = sshtest.Dir(f)
	for _, file := range b {
		if file.Link == "" {
			sshtest.WriteTo(f, root+file.Path, string(file.Data))
		}
	}
	return root
}

func find(b bundle.Bundle, path string) bundle.File {
	if i := slices.IndexFunc(b, func(f bundle.File) bool { return f.Path == path }); i >= 0 {
		return b[i]
	}
	return bundle.File{}
}

func has(t testing.TB, content string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if part, absent := strings.CutPrefix(part, "!"); strings.Contains(content, part) == absent {
			t.Errorf("want %q (absent: %v) in:\n%s", part, absent, content)
		}
	}
}

func fileHas(t testing.TB, b bundle.Bundle, path string, parts ...string) {
	t.Helper()
	has(t, string(find(b, path).Data), parts...)
}
