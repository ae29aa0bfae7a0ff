package config

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/huddle-hpc/huddle/nodeset"
)

// Try returns the cluster with some nodes as next has them, or without those that next
// lacks. The head stays as it is. It fails if the two cannot stand side by side.
func (c *Cluster) Try(next *Cluster, trial nodeset.Set) (*Cluster, error) {
	if c.Head.Interface != next.Head.Interface || c.Head.Address != next.Head.Address {
		return nil, fmt.Errorf("the head's interface or address changes, which cannot be tried on %s alone", trial)
	}
	mixed := *c
	mixed.Networks, mixed.Images = joined(next.Networks, c.Networks), joined(next.Images, c.Images)
	mixed.Roles = slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.Roles, next.Roles))))
	mixed.Nodes, mixed.base = nil, c.Base()
	owners := map[any]string{}
	for name := range c.members("*").Difference(trial).Union(next.members("*").Intersection(trial)).All() {
		n := c.Node(name)
		if trial.Contains(name) {
			n = next.Node(name)
		}
		for _, thing := range n.holdings() {
			if owner, taken := owners[thing]; taken && owner != name {
				return nil, fmt.Errorf("%s and %s would both have %v: try both, or neither", owner, name, thing)
			}
			owners[thing] = name
		}
		mixed.Nodes = append(mixed.Nodes, n)
	}
	mixed.makeIndex()
	return &mixed, nil
}

// Base returns the configuration of the nodes that are in no trial.
func (c *Cluster) Base() *Cluster { return cmp.Or(c.base, c) }

func joined[T any](under, over map[string]T) map[string]T {
	both := maps.Clone(under)
	maps.Copy(both, over)
	return both
}

// holdings returns what no other node may have.
func (n *Node) holdings() []any {
	things := []any{n.MAC, n.Address, controller{n.BMC.Address, n.BMC.System}}
	for _, i := range n.Interfaces {
		things = append(things, i.MAC, i.Address.Addr())
	}
	return slices.DeleteFunc(things, func(t any) bool { return t == MAC{} || t == netip.Addr{} || t == controller{} })
}
