package cluster

import (
	"cmp"
	"slices"
)

// Slots returns how many processes each node takes at once, in the order of Nodes, as a
// list of hosts or an allocation says. It is 0 for a node named once with no count.
func (c *Cluster) Slots() []int {
	slots := make([]int, len(c.listed))
	for i, node := range c.listed {
		slots[i] = node.Slots()
	}
	return slots
}

// A Mention is one time that a node was listed.
type Mention struct {
	// Node is an index into Nodes.
	Node int
	// Slots is 1 unless it is Stated.
	Slots  int
	Stated bool
}

// Listing returns the nodes as they were listed. Only a list of hosts repeats a node.
func (c *Cluster) Listing() []Mention {
	type turn struct {
		Mention
		order int
	}
	var turns []turn
	for i, node := range c.listed {
		for _, t := range node.Turns {
			turns = append(turns, turn{Mention{i, max(t.Slots, 1), t.Stated}, t.Order})
		}
	}
	slices.SortFunc(turns, func(a, b turn) int { return cmp.Compare(a.order, b.order) })
	listing := make([]Mention, len(turns))
	for i, t := range turns {
		listing[i] = t.Mention
	}
	return listing
}
