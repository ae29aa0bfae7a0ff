package stacks

import (
	"cmp"
	"path"
	"slices"

	"github.com/huddle-hpc/huddle/internal/unwind"
)

// A Frame is one call on a stack.
type Frame = unwind.Frame

// A Stack is one thread of a rank, with the innermost call first.
type Stack struct {
	Rank   int
	Frames []Frame
}

// A Tree is a call, and all that the ranks which made it went on to call. The root
// stands for no call.
type Tree struct {
	Frame
	// Ranks are in order. Ends are those of them that have a stack which goes no deeper.
	Ranks []int `json:"ranks"`
	Ends  []int `json:"ends,omitempty"`
	// Calls has the call with the most ranks first.
	Calls []*Tree `json:"calls,omitempty"`
}

// Merge joins stacks from their outermost calls, for as long as function and line agree.
func Merge(stacks []Stack) *Tree {
	type call struct {
		from *Tree
		to   Frame
	}
	root, known := &Tree{}, map[call]*Tree{}
	for _, stack := range slices.SortedStableFunc(slices.Values(stacks), func(a, b Stack) int { return cmp.Compare(a.Rank, b.Rank) }) {
		at := root
		at.Ranks = withRank(at.Ranks, stack.Rank)
		for _, frame := range slices.Backward(stack.Frames) {
			c := call{at, frame}
			// Each node may have its copy in another folder.
			c.to.Module, c.to.File = path.Base(frame.Module), path.Base(frame.File)
			if known[c] == nil {
				known[c] = &Tree{Frame: frame}
				at.Calls = append(at.Calls, known[c])
			}
			at = known[c]
			at.Ranks = withRank(at.Ranks, stack.Rank)
		}
		at.Ends = withRank(at.Ends, stack.Rank)
	}
	root.sort()
	return root
}

func withRank(ranks []int, rank int) []int {
	if len(ranks) > 0 && ranks[len(ranks)-1] == rank {
		return ranks
	}
	return append(ranks, rank)
}

func (t *Tree) sort() {
	slices.SortStableFunc(t.Calls, func(a, b *Tree) int { return cmp.Compare(len(b.Ranks), len(a.Ranks)) })
	for _, call := range t.Calls {
		call.sort()
	}
}
