package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/huddle-hpc/huddle/internal/yamlfile"
)

func change(s Source, edits ...Edit) (Source, error) {
	draft, err := s.Draft()
	if err != nil {
		return Source{}, err
	}
	return draft.Edit(edits)
}

func packages(add, remove string) Edit {
	return Edit{Path: []string{"images", "a", "packages"}, Add: strings.Fields(add), Remove: strings.Fields(remove)}
}

func TestAnEditLeavesTheRestAlone(t *testing.T) {
	mac := Edit{Path: []string{"nodes", "n1", "mac"}, Set: "M"}
	drop := Edit{Path: []string{"queues", "a"}, Drop: true}
	for _, c := range []struct {
		edit Edit
		// text has what goes between ‹ and |, and what comes between that and ›.
		text string
	}{
		{mac, "nodes:\n  n1: {x: é€, mac: ‹'a''b'|M›}  # c\n"},
		{mac, "nodes:\n  n1: {‹|mac: M, ›role: a}\n"},
		{mac, "nodes:\n  'n[1]': {‹|mac: M›}\n"},
		{mac, "nodes:\n  n1:‹| {mac: M}› # c\n  n2:\n"},
		{mac, "nodes:\n  n1:\n    mac: ‹~|M›"},
		{mac, "nodes:\n    n1:\n        run: |\n            a\n\n            # b‹|\n        mac: M›\n\n    # about n2\n    n2: {}\n"},
		{mac, "nodes:\n  n2:\n    services:\n    - a‹|\n  n1: {mac: M}›\n# c\nname: x"},
		{mac, "nodes:\n  n2: {\n    a: b\n  }‹|\n  n1: {mac: M}›"},
		{mac, "nodes: # c‹|\n  n1: {mac: M}›\nname: x\n"},
		{mac, "name: x‹|\nnodes:\n  n1: {mac: M}›\n...\n"},
		{mac, `{"nodes": {‹|n1: {mac: M}, ›"n2": {}}}`},
		{mac, "x-a: &a {role: b}\nnodes:\n  n1: ‹*a|{<<: *a, mac: M}›\n"},
		{SetMAC("n1", MAC{}), "nodes:\n  n1: {mac: ‹52:54:00:00:00:01|none›}\n"},
		{Edit{Path: mac.Path, Set: "a}\n#"}, "nodes:\n  n1: {mac: ‹x|\"a}\\n#\"›}\n"},
		{drop, "queues:\n  # c‹\n  a:\n    nodes:\n    - n1\n    time: 1h|›\n  # about b\n  b: {}\n"},
		{drop, "queues: {‹a: {nodes: [n1, 'n}'], }, |›b: {}}"},
		{drop, "queues: {b: {}‹, a: {}|›} # c"},
		{drop, "queues: {b: {}}"},
		{Edit{Path: drop.Path, Drop: true, Set: "none"}, "queues:\n  a:‹\n    time: 1h| none›\n"},
		{packages("b c", ""), "images: {a: {packages: [a, b‹|, c›]}}"},
		{packages("c", "a b"), "images: {a: {packages: [‹a, b|c›]}}"},
		{packages("d", "a c"), "images: {a: {packages: [‹a, |›b‹, c|, d›]}}"},
		{packages("c", "a"), "images:\n  a:\n    packages: ‹a b|[b, c]›\n"},
		{packages("c", "a"), "images:\n  a:\n    packages:‹\n      - a # why|›\n      - b # kept‹|\n      - c›\n"},
	} {
		for _, saved := range []*strings.Replacer{strings.NewReplacer(), strings.NewReplacer("\n", "\r\n")} {
			before, after := yamlfile.ByteOrder, yamlfile.ByteOrder
			for piece := range strings.SplitSeq(saved.Replace(c.text), "›") {
				same, changed, _ := strings.Cut(piece, "‹")
				old, next, _ := strings.Cut(changed, "|")
				before, after = before+same+old, after+same+next
			}
			if s, err := change(inMemory(before), c.edit); err != nil || string(s.Files["cluster.yaml"]) != after {
				t.Errorf("got  %q, %v\nwant %q", s.Files["cluster.yaml"], err, after)
			}
		}
	}
}

func TestAnEditNeverReachesThroughAnAlias(t *testing.T) {
	for _, text := range []string{
		"images: {a: &x {packages: [a]}, b: *x}", "images: {b: &x {packages: [a]}, a: *x}",
		"images: {b: &x {packages: [a]}, a: {<<: *x}}", "images: {b: {packages: &x [a]}, a: {packages: *x}}",
	} {
		if _, err := change(inMemory(text), packages("c", "")); err == nil || !strings.Contains(err.Error(), "cluster.yaml:1: cannot edit") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestAnEditGoesWhereTheNodeIs(t *testing.T) {
	c := mustLoad(t, "include: [a.yaml, b.yaml]\n", "a.yaml", "nodes:\n  a[1-2]:\n  b2:\n", "b.yaml", "nodes:\n  b[1-2]:\n")
	draft, _ := c.Source.Draft()
	for node, want := range map[string]string{"a1": "a.yaml", "b1": "b.yaml", "b2": "a.yaml", "c1": "cluster.yaml"} {
		if got := draft.Where(SetMAC(node, MAC{})); got != want {
			t.Errorf("%s goes to %s", node, got)
		}
	}
}

func TestListsInAnyLayout(t *testing.T) {
	some := rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"a", "b", "c", "g++", "x=1:2"}), 0, 5, rapid.ID)
	rapid.Check(t, func(t *rapid.T) {
		want, text := some.Draw(t, "first"), ""
		block := rapid.Bool().Draw(t, "block")
		for i, item := range want {
			if item = fmt.Sprintf(rapid.SampledFrom([]string{"%s", "%q", "'%s'"}).Draw(t, ""), item); block {
				text += rapid.SampledFrom([]string{"", " # c", "\n"}).Draw(t, "") + "\n    - " + item
			} else if text += item; i < len(want)-1 || rapid.Bool().Draw(t, "") {
				text += rapid.SampledFrom([]string{",", ", ", " , ", ", # c\n      "}).Draw(t, "")
			}
		}
		if !block {
			text = " [" + text + "]"
		}
		source := inMemory("images:\n  a:\n    packages:" + text + "\n    debian: x\n")
		for range 3 {
			add := some.Draw(t, "add")
			remove := without(some.Draw(t, "remove"), add...)
			want = append(without(want, remove...), without(add, want...)...)
			next, err := change(source, packages(strings.Join(add, " "), strings.Join(remove, " ")))
			if err != nil {
				t.Fatalf("%s\n%v", source.Files["cluster.yaml"], err)
			}
			source = next
			if c, err := source.Load(); err != nil || !slices.Equal(c.Images["a"].Packages, want) {
				t.Fatalf("%s\nwant %v: %v", source.Files["cluster.yaml"], want, err)
			}
		}
	})
}

func TestAnEditThatWouldChangeAnotherValueIsRefused(t *testing.T) {
	for _, text := range []string{
		"images:\n  a:\n    run: 'one\n  two'\n", "images:\n  a:\n    run: |+\n      one\n\n\n",
		"images:\n  a:\n    packages:\n    - b\n      d\n", "images:\n  a:\n    packages:\n    -\n      a\n", "x-a: &x a\nimages: {a: {packages: [*x]}}", "? ",
	} {
		if s, err := change(inMemory(text), packages("c", "a")); err == nil || !strings.Contains(err.Error(), "cannot edit") {
			t.Errorf("%q became %q: %v", text, s.Files["cluster.yaml"], err)
		}
	}
}
