package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/yamlfile"
)

var fuzzSeeds = []string{
	base + "nodes:\n  n[1-3]: {address: 10.0.1.1, bmc: {address: 'b%h:80'}} # c\n  n1:\n    mac: 52:54:00:00:00:01\n    services: [a, -b]\n",
	base + "x-a: &a {overlay: 1g}\nroles:\n  r: {<<: *a, files: {/a: {content: \"x\\n\", secret: yes}}}\nnodes:\n  n1: {role: r, address: 10.0.1.1}\n",
	base + "nodes:\n  n1:\n    address: 10.0.[1].1\n    interfaces: {b: {members: [e0, e1], boot: on}, v: {id: 2}}\n    disks: {/dev/a: {type: swap}}\n",
	"images:\n  a:\n    packages:\n    - a # c\n    - 'b c'\n    run: |\n      x\n\n      # y\n    debian: x\nqueues:\n  a:\n    nodes: n1\n  b: {roles: r}\n",
	"{images: {a: {packages: [a, \"b\"], debian: x}}, queues: {a: {nodes: [n1]}, b: }, nodes: {n1: , n2: {}}}",
	"queues:\n  a: {nodes: \"x\n y\"}\n  b: {}\nimages:\n  a:\n    run: |+\n      x\n\n\nnodes:\n  n2: {vars: {a: 'b\nc'}}\n",
	"x-a: &x a\nimages:\n  a:\n    packages:\n    -\n      a\n    - *x\n    - b\n      c\n",
	"users:\n  a: {uid: 1000, groups: [g]}\nalarms: {hot: {when: load > 8, for: 1d, webhook: 'http://a/b'}}\nconsole: {listen: 80}\n" +
		"applications: {a: {script: x, parameters: {p: {type: number, min: 1, default: 2}}}}\n",
}

// FuzzLoad wants each refusal to name a line of the file, and each cluster to find its nodes.
func FuzzLoad(f *testing.F) {
	for _, text := range fuzzSeeds {
		f.Add(text)
	}
	many := regexp.MustCompile(`\d{4}[^"']*\]`)
	f.Fuzz(func(t *testing.T, text string) {
		if many.MatchString(text) { // a large set only takes time
			return
		}
		source := inMemory(text)
		veil := NewVeil(source)
		if hidden, err := veil.Hide([]byte(text)); err == nil {
			if back, err := veil.Restore(hidden, []byte(text)); err != nil || string(back) != text {
				t.Errorf("hidden as %q, and restored as %q: %v", hidden, back, err)
			}
		}
		c, err := source.Load()
		if mistakes, _ := errors.AsType[Mistakes](err); err != nil {
			var line int
			if _, bad := fmt.Sscanf(mistakes.Error(), "/cluster.yaml:%d:", &line); bad != nil || line < 1 || line > len(yamlfile.LineStarts([]byte(text)))+1 {
				t.Errorf("no line in %q", err)
			}
			return
		}
		for _, n := range c.Nodes {
			if c.Node(n.Name) != n || n.Address.IsValid() && c.ByAddress(n.Address) != n || n.MAC != (MAC{}) && c.ByMAC(n.MAC) != n || n.Values() == nil {
				t.Errorf("%s is not found by what it has", n.Name)
			}
		}
	})
}

// leaves returns all that a text says, by the keys that lead to it. It is nil for one that is no YAML of ours.
func leaves(s Source) map[string]string {
	l := newLoader(s)
	if l.documents() != nil {
		return nil
	}
	said := map[string]string{}
	var walk func(string, *value)
	walk = func(path string, v *value) {
		if v.kind == scalar {
			said[path] = strings.TrimSuffix(v.text, "\n") // a block gains one if lines come after it
		}
		for i, inner := range v.inner {
			if v.kind == list {
				walk(fmt.Sprintf("%s%03d\x00", path, i), inner)
			} else {
				walk(path+inner.key+"\x00", inner)
			}
		}
	}
	walk("", l.top[0])
	return said
}

// FuzzEdit wants an edit to be refused, or else to change its value and no other.
func FuzzEdit(f *testing.F) {
	edits := []Edit{{Path: []string{"nodes", "n1", "mac"}, Set: "a: b"}, packages("new", ""), packages("new", "a"), packages("", "b"), {Path: []string{"queues", "a"}, Drop: true}}
	for _, text := range fuzzSeeds {
		for i := range edits {
			f.Add(text, uint8(i))
		}
	}
	f.Fuzz(func(t *testing.T, text string, which uint8) {
		e := edits[int(which)%len(edits)]
		edited, err := change(inMemory(text), e)
		if err != nil || strings.Contains(text, "[1]") || strings.Contains(text, "[n1]:") { // n[1] is also n1's entry
			return
		} else if e.Drop && strings.Contains(text, "<<") { // what is merged in stays
			return
		}
		path := strings.Join(e.Path, "\x00") + "\x00"
		cut := func(said map[string]string) (words []string) {
			for _, key := range names(said) {
				if strings.HasPrefix(key, path) {
					words = append(words, strings.Fields(said[key])...)
				}
				if strings.HasPrefix(key, path) || strings.HasPrefix(path, key) { // a scalar on the way gives way
					delete(said, key)
				}
			}
			return words
		}
		before, after := leaves(inMemory(text)), leaves(edited)
		was, now, want := cut(before), cut(after), strings.Fields(e.Set)
		if e.isList() {
			was, now = without(was, "none"), without(now, "none")
			want = append(without(was, e.Remove...), without(e.Add, was...)...)
		}
		if after == nil || !maps.Equal(before, after) || !slices.Equal(now, want) {
			t.Errorf("%+v made\n%q into\n%q", e, text, edited.Files["cluster.yaml"])
		}
	})
}
