package hosts

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/huddle-hpc/huddle/internal/hosts/roster"
	"github.com/huddle-hpc/huddle/nodeset"
)

// A mention is some nodes that were named together. It is never empty.
type mention struct {
	names     nodeset.Set // each host or host:port
	hasColons bool        // if so, there are at most MaxNodes names
	user      string
	slots     int    // 0 in a node set, where repeats mean nothing
	bare      bool   // its one slot was not stated
	place     string // for errors
}

// A list keeps mentions in the order given. It stays folded until nodes is
// called, so it may pass through sizes far above MaxNodes.
type list []mention

func (l list) names() nodeset.Set {
	var all nodeset.Builder
	for _, m := range l {
		all.AddSet(m.names)
	}
	return all.Set()
}

func (l list) within(other nodeset.Set) list  { return l.filter(nodeset.Set.Intersection, other) }
func (l list) without(other nodeset.Set) list { return l.filter(nodeset.Set.Difference, other) }

// filter applies op to each mention and other, in which a host with no port
// stands for that host on every port.
func (l list) filter(op func(a, b nodeset.Set) nodeset.Set, other nodeset.Set) list {
	var kept list
	for _, m := range l {
		if m.hasColons {
			var matches nodeset.Builder
			for name := range m.names.All() {
				// A bad name is reported by nodes, if it gets that far.
				if n, _ := nodeOf(name, ""); other.Contains(name) || other.Contains(n.Host) {
					matches.Add(name)
				}
			}
			m.names = op(m.names, matches.Set())
		} else {
			m.names = op(m.names, other)
		}
		if m.names.Len() > 0 {
			kept = append(kept, m)
		}
	}
	return kept
}

// nodes expands a list that is not empty.
func (l list) nodes() ([]Node, error) {
	all := l.names()
	if err := checkSize(all); err != nil {
		return nil, err
	}
	nodes := make([]Node, 0, all.Len())
	index := make(map[string]int, all.Len())
	ports := make(map[string]int, all.Len())
	turns := 0
	for _, m := range l {
		for name := range m.names.All() {
			n, err := nodeOf(name, m.user)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", m.place, err)
			}
			i, seen := index[name]
			if !seen {
				i = len(nodes)
				nodes, index[name] = append(nodes, n), i
				ports[n.Host]++
			}
			first := &nodes[i]
			if first.User != "" && n.User != "" && first.User != n.User {
				return nil, fmt.Errorf("%s: %s is given two users, %s and %s", m.place, name, first.User, n.User)
			}
			first.User = cmp.Or(first.User, n.User)
			first.list(Turn{order: turns, Slots: m.slots, Stated: m.slots > 0 && !m.bare})
			turns++
		}
	}
	for i, n := range nodes {
		nodes[i].Name = n.Host
		if n.Port != 0 && ports[n.Host] > 1 {
			nodes[i].Name = roster.Name(n.Host, n.Port)
		}
	}
	return nodes, nil
}

// setNames gives m its names, and checks the first. That catches a typo in an
// exclusion, which is never expanded.
func (m *mention) setNames(names nodeset.Set) error {
	m.names, m.hasColons = names, strings.Contains(names.String(), ":")
	for name := range names.All() {
		if _, err := nodeOf(name, m.user); err != nil {
			return err
		}
		break
	}
	if m.hasColons {
		return checkSize(names)
	}
	return nil
}

func checkSize(names nodeset.Set) error {
	if names.Len() > MaxNodes {
		return fmt.Errorf("%.80q is %d nodes; the limit is %d", names, names.Len(), MaxNodes)
	}
	return nil
}
