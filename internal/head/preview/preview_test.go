package preview

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/huddle-hpc/huddle/internal/bundle"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/head/keys"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/textdiff"
	"github.com/huddle-hpc/huddle/nodeset"
)

func TestAFoldedDiffIsTrueForEachOfItsNodes(t *testing.T) {
	words := rapid.SliceOfN(rapid.SampledFrom([]string{"OWN", "n1", "n10", "0", " ", "\n", nodeMark}), 0, 4)
	rapid.Check(t, func(t *rapid.T) {
		var changes fileChanges
		before, after := strings.Join(words.Draw(t, "before"), ""), strings.Join(words.Draw(t, "after"), "")
		untold := map[string]string{}
		for _, name := range []string{"n1", "n10", "n2", "n3"} {
			old, next := strings.ReplaceAll(before, "OWN", name), strings.ReplaceAll(after, "OWN", name)
			changes.compare(&config.Node{Name: name}, bundle.Bundle{{Path: "/f", Data: []byte(old)}}, bundle.Bundle{{Path: "/f", Data: []byte(next)}})
			if old != next {
				untold[name] = strings.SplitN(textdiff.Unified("a", "b", old, next), "\n", 3)[2]
			}
		}
		for _, f := range changes.list() {
			set, _ := nodeset.Parse(f.Nodes)
			for name := range set.All() {
				if want := untold[name]; f.Diff != want && strings.ReplaceAll(f.Diff, nodeMark, name) != want {
					t.Fatalf("%s is told %q for %q", name, f.Diff, want)
				}
				delete(untold, name)
			}
		}
		if len(untold) > 0 {
			t.Fatalf("not told: %q", untold)
		}
	})
}

func TestWhatIsToldIsBounded(t *testing.T) {
	cluster := func(round int) *config.Cluster {
		c := &config.Cluster{}
		for i := range 300 {
			own := strings.Repeat(fmt.Sprintln(round, i, strings.Repeat("x", 500*(i%2))), 100)
			c.Nodes = append(c.Nodes, &config.Node{Cluster: c, Name: fmt.Sprint("n", i), MAC: config.MAC{1, byte(round), byte(i >> 8), byte(i)}, Files: []config.File{
				{Path: "/binary", Data: []byte{0, byte(round)}}, {Path: "/own", Data: []byte(own)}, {Path: "/secret", Data: []byte("sesame" + own), Secret: round == 0},
			}})
		}
		return c
	}
	p, err := Of(cluster(0), cluster(1), &keys.Keys{}, image.Store{Paths: paths.In(t.TempDir())})
	if err != nil {
		t.Fatal(err)
	}
	text, _ := json.Marshal(p)
	if len(text) > 100_000 || strings.Contains(string(text), "sesame") || len(p.Concerned) != 300 {
		t.Errorf("%d bytes: %.2000s", len(text), text)
	}
	for _, want := range []string{`{"nodes":"n[4-299]","others":296,"key":"mac"`, `{"nodes":"n[4-299]","others":296,"path":"/own"`,
		`{"nodes":"n[0-299]","path":"/binary"`, `{"nodes":"n[0-299]","path":"/secret"`, "141 more lines"} {
		if !strings.Contains(string(text), want) {
			t.Errorf("%s is missing", want)
		}
	}
}

func BenchmarkOneFileOnManyNodes(b *testing.B) {
	load := func(motd string) *config.Cluster {
		c, err := config.Source{Main: "/c", Files: map[string][]byte{"c": []byte(`{head: {interface: a, address: 10.0.0.1/16}, images: {a: {debian: a}},
 nodes: {"n[1-20000]": {address: 10.0.1.1, files: {/etc/motd: {content: ` + motd + "}}}}}")}}.Load()
		if err != nil {
			b.Fatal(err)
		}
		return c
	}
	old, next, images := load("one"), load("two"), image.Store{Paths: paths.In(b.TempDir())}
	for b.Loop() {
		if p, err := Of(old, next, &keys.Keys{}, images); err != nil || len(p.Files) != 1 {
			b.Fatal(p, err)
		}
	}
}
