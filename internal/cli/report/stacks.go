package report

import (
	"bufio"
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/huddle-hpc/huddle/internal/job/stacks"
	"github.com/huddle-hpc/huddle/nodeset"
)

// PrintStacks draws a tree from the outermost call down, with a label wherever ranks
// part. The fewest come last, next to the prompt. Labels say where their ranks are, if
// those are among places.
func (ch *Channel) PrintStacks(tree *stacks.Tree, places []stacks.Rank) {
	ch.Print(func(out *bufio.Writer) error {
		d := drawing{out, placesOf(places)}
		for _, branch := range branches(tree) {
			d.draw(branch, "", "  ")
		}
		return nil
	})
}

type drawing struct {
	out *bufio.Writer
	rankPlaces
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
	for len(below) == 1 {
		frame, times := below[0].Frame, 0
		for ; len(below) == 1 && below[0].Frame == frame; times++ {
			below = branches(below[0])
		}
		text := Plain(frameText(frame))
		if times > 1 {
			text += fmt.Sprintf(" (%d times)", times)
		}
		fmt.Fprintln(d.out, indent+text)
	}
	for i, branch := range below {
		if i < len(below)-1 {
			d.draw(branch, indent+"├─ ", indent+"│    ")
		} else {
			d.draw(branch, indent+"└─ ", indent+"     ")
		}
	}
}

type rankPlaces map[int]stacks.Rank

func placesOf(ranks []stacks.Rank) rankPlaces {
	places := rankPlaces{}
	for _, rank := range ranks {
		places[rank.Rank] = rank
	}
	return places
}

func (places rankPlaces) label(ranks []int) string {
	label := "[" + stacks.FormatRanks(ranks) + "]"
	var nodes []string
	for _, rank := range ranks {
		if place, known := places[rank]; known {
			nodes = append(nodes, place.Node)
		}
	}
	switch {
	case len(nodes) < len(ranks):
		return label
	case len(ranks) == 1:
		return fmt.Sprintf("%s %s", label, places[ranks[0]].ID())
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
