package config

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/huddle-hpc/huddle/nodeset"
)

type index struct {
	names     map[string]*Node
	macs      map[MAC]*Node
	addresses map[netip.Addr]*Node
}

func (c *Cluster) makeIndex() {
	size := len(c.Nodes)
	c.index = &index{make(map[string]*Node, size), make(map[MAC]*Node, size), make(map[netip.Addr]*Node, size)}
	for _, n := range c.Nodes {
		c.index.names[n.Name], c.index.macs[n.MAC], c.index.addresses[n.Address] = n, n, n
	}
}

// search is for a Cluster that was put together by hand, and so has no index.
func (c *Cluster) search(is func(*Node) bool) *Node {
	if at := slices.IndexFunc(c.Nodes, is); at >= 0 {
		return c.Nodes[at]
	}
	return nil
}

// Node returns the node of a name, or nil.
func (c *Cluster) Node(name string) *Node {
	if c.index == nil {
		return c.search(func(n *Node) bool { return n.Name == name })
	}
	return c.index.names[name]
}

// ByMAC returns the node that boots from a card, or nil.
func (c *Cluster) ByMAC(mac MAC) *Node {
	if mac == (MAC{}) {
		return nil
	} else if c.index == nil {
		return c.search(func(n *Node) bool { return n.MAC == mac })
	}
	return c.index.macs[mac]
}

// ByAddress returns the node with that Address, or nil.
func (c *Cluster) ByAddress(address netip.Addr) *Node {
	if address = address.Unmap(); !address.IsValid() {
		return nil
	} else if c.index == nil {
		return c.search(func(n *Node) bool { return n.Address == address })
	}
	return c.index.addresses[address]
}

// EveryNode is the group that no role may be named for.
const EveryNode = "all"

// Select returns the nodes of some node sets less those of others. Roles are groups,
// and "@*" or "@all" is every node. An empty set's text or an unknown name is an error.
func (c *Cluster) Select(sets, excluded []string) ([]*Node, error) {
	wanted, err := c.union(sets)
	if err != nil {
		return nil, err
	}
	unwanted, err := c.union(excluded)
	if err != nil {
		return nil, err
	}
	var nodes []*Node
	for name := range wanted.Difference(unwanted).All() {
		nodes = append(nodes, c.Node(name))
	}
	return nodes, nil
}

func (c *Cluster) union(texts []string) (nodeset.Set, error) {
	var b nodeset.Builder
	for _, text := range texts {
		if err := b.Parse(text, roleGroups{c}); err != nil {
			return nodeset.Set{}, err
		}
	}
	set := b.Set()
	for name := range set.All() {
		if c.Node(name) == nil {
			return set, fmt.Errorf("there is no node %.200s", set.Difference(c.members("*")))
		}
	}
	return set, nil
}

func (c *Cluster) members(role string) nodeset.Set {
	var b nodeset.Builder
	for _, n := range c.Nodes {
		if role == "*" || n.Role == role {
			b.Add(n.Name)
		}
	}
	return b.Set()
}

type roleGroups struct{ *Cluster }

func (g roleGroups) Members(source, role string) (string, error) {
	if role == EveryNode {
		role = "*"
	}
	roles, err := g.Groups(source)
	set := g.members(role)
	if err == nil && role != "*" && set.Len() == 0 && !slices.Contains(roles, role) {
		err = fmt.Errorf(unknownName, "role", role, nearest(role, roles))
	}
	return set.String(), err
}

func (g roleGroups) Groups(source string) ([]string, error) {
	if source != "" {
		return nil, errors.New("the only groups here are the roles")
	}
	return g.Roles, nil
}
