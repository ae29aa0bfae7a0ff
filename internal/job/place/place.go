// Package place decides which node each rank runs on.
//
// A node whose slots were stated takes no more ranks than that. Any other node has
// one slot for each time that it was listed, and shares in whatever does not fit.
package place

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/huddle-hpc/huddle/internal/hosts"
	"github.com/huddle-hpc/huddle/nodeset"
)

// MaxRanks is the most ranks in one job.
const MaxRanks = 1 << 20

// A Policy says how ranks are dealt. The zero value fills each turn's slots in order.
type Policy struct {
	// ByNode deals one rank to each node in turn.
	ByNode bool
	// PerNode, unless it is zero, is every node's share.
	PerNode int
	// Parts, if set, multiplies each node's share.
	Parts map[string]int
	// Oversubscribe lets nodes take more than their slots or their share.
	Oversubscribe bool
}

// Ranks returns the node of each rank. A count of zero means a rank for each slot.
func Ranks(listing []hosts.Turn, count int, policy Policy) ([]string, error) {
	nodes := merge(listing)
	turns := slices.Clone(listing)
	if policy.ByNode || policy.PerNode > 0 {
		turns = slices.Clone(nodes)
	}
	slots := 0
	for i := range turns {
		turns[i].Slots = cmp.Or(min(policy.PerNode, MaxRanks+1)*max(policy.Parts[turns[i].Node], 1), turns[i].Slots)
		slots += turns[i].Slots
	}
	if count = cmp.Or(count, slots); count > MaxRanks {
		return nil, fmt.Errorf("a job can have at most %d ranks", MaxRanks)
	}
	ranks := deal(turns, min(count, slots), policy.ByNode)
	if extra := count - slots; extra > 0 {
		takers := takers(turns, nodes, policy)
		switch {
		case takers == nil && policy.PerNode > 0:
			return nil, tooFew("%d ranks are more than the %d that the shares of %s add up to", count, slots, fold(nodes))
		case takers == nil:
			return nil, tooFew("%d ranks do not fit in the %s of %s", count, plural(slots, "slot"), fold(nodes))
		case policy.ByNode:
			for i := range extra {
				ranks = append(ranks, turns[takers[i%len(takers)]].Node)
			}
		default:
			for i, taker := range takers {
				turns[taker].Slots += (extra + len(takers) - 1 - i) / len(takers)
			}
			ranks = deal(turns, count, false)
		}
	}
	if policy.PerNode > 0 && !policy.Oversubscribe {
		if full := overfull(nodes, ranks); full != nil {
			return nil, tooFew("the share of ranks does not fit on %s; %s has %s", fold(full), full[0].Node, plural(full[0].Slots, "slot"))
		}
	}
	return ranks, nil
}

// merge returns one turn for each node, with all its slots.
func merge(listing []hosts.Turn) (nodes []hosts.Turn) {
	index := map[string]int{}
	for _, turn := range listing {
		if i, seen := index[turn.Node]; seen {
			nodes[i].Slots += turn.Slots
			nodes[i].Stated = nodes[i].Stated || turn.Stated
		} else {
			index[turn.Node], nodes = len(nodes), append(nodes, turn)
		}
	}
	return nodes
}

// deal hands out count of the turns' slots: a turn at a time, or going round.
func deal(turns []hosts.Turn, count int, round bool) []string {
	ranks := make([]string, 0, count)
	for left := slices.Clone(turns); len(ranks) < count; {
		for i := range left {
			share := left[i].Slots
			if round {
				share = 1
			}
			left[i].Slots -= share
			for range min(share, count-len(ranks)) {
				ranks = append(ranks, left[i].Node)
			}
		}
		left = slices.DeleteFunc(left, func(turn hosts.Turn) bool { return turn.Slots == 0 })
	}
	return ranks
}

// takers lists the turns that share the ranks for which there is no slot.
func takers(turns, nodes []hosts.Turn, policy Policy) (indexes []int) {
	open := map[string]bool{}
	for _, node := range nodes {
		if !node.Stated && policy.PerNode == 0 {
			open[node.Node] = true
		}
	}
	for i, turn := range turns {
		if open[turn.Node] || len(open) == 0 && policy.Oversubscribe {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func overfull(nodes []hosts.Turn, ranks []string) (full []hosts.Turn) {
	load := map[string]int{}
	for _, node := range ranks {
		load[node]++
	}
	for _, node := range nodes {
		if node.Stated && load[node.Node] > node.Slots {
			full = append(full, node)
		}
	}
	return full
}

func tooFew(format string, args ...any) error {
	return fmt.Errorf("too few slots: "+format+"; --oversubscribe allows it", args...)
}

func fold(turns []hosts.Turn) string {
	var names nodeset.Builder
	for _, turn := range turns {
		names.Add(turn.Node)
	}
	return names.Set().String()
}

func plural(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprint(count, " ", noun)
}
