package render

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func (f fixture) template(name, content string) {
	if err := os.WriteFile(filepath.Join(filepath.Dir(f.Config), name), []byte(content), 0o600); err != nil {
		f.Fatal(err)
	}
}

func TestTemplates(t *testing.T) {
	f := newFixture(t)
	const failure = "cluster.yaml:10: the template for /t"
	for template, want := range map[string][]string{
		"{{.Node}} {{.Role}} {{.Address}} {{.Addresses.ib}} [{{.MAC}}]":    {"n2 compute 10.0.1.2 10.1.1.2 []"},
		"{{.Cluster}} {{.Domain}} {{.Head.Name}} {{.Head.Address}}":        {"cluster cluster.internal head 10.0.0.1"},
		"{{range .Interfaces}}{{.Kind}} {{.Prefix}} {{.MTU}};{{end}}":      {"ethernet 16 0;infiniband 16 2044;"},
		"{{.Groups.compute}} {{.Roles.compute}} {{len .Roles.idle}} {{.}}": {"n[1-2] [n1 n2] 0 n2"},
		`{{.Vars.a}} {{has .Vars "b"}} {{index (split .Vars.a ",") 1}}`:    {"x,{{.Node}} false {{.Node}}"},
		`{{range .Nodes}}{{if ne .Name $.Node}}{{.Name}}{{end}}{{end}}`:    {"n1"},
		"\n{{.Vars.b}}":       {failure, "on n2: line 2", `there is no "b"`},
		`{{index .Vars "b"}}`: {failure, `no entry "b"`},
		`{{index .Nodes 2}}`:  {failure, "no entry 2"},
		"{{.Adress}}":         {failure, "there is no Adress", "!render."},
		"{{nope}}":            {failure, "line 1"},
		`{{range 99}}{{printf "%999999d" 0}}{{end}}`:            {failure, "more than 16 MiB"},
		`{{define "a"}}{{template "a"}}{{end}}{{template "a"}}`: {failure, "depth"},
	} {
		f.template("t", template)
		r := f.load("nodes:\n  n[1-2]:\n    <<: {role: compute, address: 10.0.1.1, interfaces: {ib0: {address: 10.1.1.1}}}\n" +
			"    vars: {a: 'x,{{.Node}}'}\n    files: {/t: {template: t}}")
		_, _ = r.Files(r.Cluster.Node("n1"), "") // so that what it leaves behind would show
		b, err := r.Files(r.Cluster.Node("n2"), "")
		if got := string(find(b, "/t").Data); len(want) == 1 && (err != nil || got != want[0]) {
			t.Errorf("%s gave %q, %v", template, got, err)
		} else if len(want) > 1 {
			has(t, fmt.Sprint(err), want...)
		}
	}
}
