package report

import (
	"bufio"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/job/stacks"
	"github.com/huddle-hpc/huddle/nodeset"
)

// PrintStacks draws a tree from the outermost call down, with a label wherever ranks
// part. The fewest come last, next to the prompt. Labels say where their ranks are, if
// those are among places.
func (ch *Channel) PrintStacks(tree *stacks.Tree, places []stacks.Rank) {
	d := drawing{places: map[int]stacks.Rank{}}
	for _, place := range places {
		d.places[place.Rank] = place
	}
	ch.Print(func(out *bufio.Writer) error {
		d.out = out
		for _, branch := range branches(tree) {
			d.draw(branch, "", "  ")
		}
		return nil
	})
}

type drawing struct {
	out    *bufio.Writer
	places map[int]stacks.Rank
}

// branches gives the ranks that go no deeper a branch of their own.
func branches(t *stacks.Tree) []*stacks.Tree {
	if len(t.Ends) == 0 || len(t.Calls) == 0 {
		return t.Calls
	}
	all := append(slices.Clone(t.Calls), &stacks.Tree{Frame: stacks.Frame{Function: "(no deeper)"}, Ranks: t.Ends})
	slices.SortStableFunc(all, func(a, b *stacks.Tree) int { return cmp.Compare(len(b.Ranks), len(a.Ranks)) })
	return all
}

func (d drawing) draw(t *stacks.Tree, lead, indent string) {
	fmt.Fprintln(d.out, lead+d.label(t.Ranks))
	below := []*stacks.Tree{t}
	for ; len(below) == 1; below = branches(below[0]) {
		fmt.Fprintln(d.out, indent+Plain(frameText(below[0].Frame)))
	}
	for i, branch := range below {
		if i < len(below)-1 {
			d.draw(branch, indent+"├─ ", indent+"│    ")
		} else {
			d.draw(branch, indent+"└─ ", indent+"     ")
		}
	}
}

func (d drawing) label(ranks []int) string {
	label := "[" + stacks.FormatRanks(ranks) + "]"
	var nodes []string
	for _, rank := range ranks {
		if place, known := d.places[rank]; known {
			nodes = append(nodes, place.Node)
		}
	}
	switch {
	case len(nodes) < len(ranks):
		return label
	case len(ranks) == 1:
		return fmt.Sprintf("%s %s", label, d.places[ranks[0]].ID())
	}
	return fmt.Sprintf("%s %d ranks on %s", label, len(ranks), nodeset.Of(nodes...))
}

func frameText(f stacks.Frame) string {
	name := cmp.Or(f.Function, "??")
	switch {
	case f.Line > 0:
		return fmt.Sprintf("%s at %s:%d", name, path.Base(f.File), f.Line)
	case f.Module == "":
		return name
	case f.Offset > 0:
		return fmt.Sprintf("%s in %s+%#x", name, path.Base(f.Module), f.Offset)
	}
	return name + " in " + path.Base(f.Module)
}

// JobTable returns the table of parallel jobs.
func JobTable() *Table[stacks.Job] {
	return &Table[stacks.Job]{Columns: []Column[stacks.Job]{
		{Title: "JOB", Text: func(j stacks.Job) string { return cmp.Or(j.ID, "-") }},
		{Title: "LAUNCHER", Text: func(j stacks.Job) string { return cmp.Or(j.Launcher, "-") }},
		{Title: "USER", Text: func(j stacks.Job) string { return j.User }},
		{Title: "RANKS", Figure: true, Text: func(j stacks.Job) string { return fmt.Sprint(len(j.Ranks)) }},
		{Title: "ELAPSED", Figure: true, Text: func(j stacks.Job) string { return clock(j.Age) }},
		{Title: "PROGRAM", Text: func(j stacks.Job) string { return strings.Join(j.Programs(), ",") }},
		{Title: "NODES", Text: func(j stacks.Job) string { return j.Nodes().String() }},
	}}
}
