package applied

import (
	"strings"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/nodeset"
)

// A Difference is a value that changes in the same way for some nodes.
type Difference struct {
	// Nodes is empty for a value of the whole cluster, such as head.gateway.
	Nodes nodeset.Set
	// Old and New are empty where there is no value. A list's items have spaces between them.
	Key, Old, New string
}

// Differences compares the values that node show gives, for the nodes that are in both Old
// and New. It leaves out the nodes' files, whose contents say more.
func (c *Change) Differences() []Difference {
	if c.Old == nil {
		return nil
	}
	type step struct{ key, from, to string }
	var order []step
	nodes := map[step]*nodeset.Builder{}
	compare := func(node string, before, after []config.Value) {
		from, to := byKey(before), byKey(after)
		for _, v := range append(after, before...) {
			s := step{v.Key, from[v.Key], to[v.Key]}
			if s.from == s.to || strings.HasPrefix(s.key, "files.") {
				continue
			} else if nodes[s] == nil {
				order, nodes[s] = append(order, s), &nodeset.Builder{}
			}
			nodes[s].Add(node)
		}
	}
	compare("", c.Old.Values(), c.New.Values())
	for _, n := range c.New.Nodes {
		if old := c.Old.Node(n.Name); old != nil && old != n {
			compare(n.Name, old.Values(), n.Values())
		}
	}
	var all []Difference
	for _, s := range order {
		all = append(all, Difference{nodes[s].Set(), s.key, s.from, s.to})
	}
	return all
}

func byKey(values []config.Value) map[string]string {
	texts := make(map[string]string, len(values))
	for _, v := range values {
		if texts[v.Key] != "" {
			texts[v.Key] += " " + v.Value
		} else if v.Value != "none" || v.Key == "image" || strings.HasPrefix(v.Key, "vars.") {
			texts[v.Key] = v.Value
		}
	}
	return texts
}
