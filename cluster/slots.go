package cluster

import "github.com/huddle-hpc/huddle/internal/hosts"

// Slots returns how many processes each node takes at once, in the order of Nodes, as a
// list of hosts or an allocation says. It is 0 for a node named once with no count.
func (c *Cluster) Slots() []int {
	slots := make([]int, len(c.listed))
	for i, node := range c.listed {
		slots[i] = node.Slots()
	}
	return slots
}

// Listing returns the nodes as they were listed. It is for Huddle's own commands.
func (c *Cluster) Listing() []hosts.Turn { return hosts.Listing(c.listed) }
