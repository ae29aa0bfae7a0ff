package hosts

import (
	"cmp"
	"slices"
)

// A Turn is one time that a node was listed.
type Turn struct {
	Node   string // its Name, in a Listing
	Slots  int    // 0 in a node set, and 1 for a bare name in a list of hosts
	Stated bool   // the count was written, or is the scheduler's
	order  int
}

// list adds a turn. One from a node set counts only if there is no other.
func (n *Node) list(turn Turn) {
	switch {
	case n.Turns == nil || n.Turns[0].Slots == 0 && turn.Slots > 0:
		n.Turns = []Turn{turn}
	case turn.Slots > 0:
		n.Turns = append(n.Turns, turn)
	}
}

// Slots adds up the node's turns. It is 0 if the node was named once, with no count.
func (n Node) Slots() (sum int) {
	if len(n.Turns) == 1 && !n.Turns[0].Stated {
		return 0
	}
	for _, turn := range n.Turns {
		sum += turn.Slots
	}
	return sum
}

// Listing returns the nodes' turns in the order given, each with at least one slot.
func Listing(nodes []Node) (turns []Turn) {
	for _, node := range nodes {
		for _, turn := range node.Turns {
			turn.Node, turn.Slots = node.Name, max(turn.Slots, 1)
			turns = append(turns, turn)
		}
	}
	slices.SortFunc(turns, func(a, b Turn) int { return cmp.Compare(a.order, b.order) })
	return turns
}
