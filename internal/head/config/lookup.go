package config

import (
	"errors"
	"net/netip"
)

// Node returns the node of a name, or nil.
func (c *Cluster) Node(name string) *Node {
	for _, n := range c.Nodes {
		if n.Name == name {
			return n
		}
	}
	return nil
}

// ByMAC returns the node that boots from a card, or nil.
func (c *Cluster) ByMAC(mac MAC) *Node {
	for _, n := range c.Nodes {
		if n.MAC == mac && mac != (MAC{}) {
			return n
		}
	}
	return nil
}

// ByAddress returns the node with that Address, or nil.
func (c *Cluster) ByAddress(address netip.Addr) *Node {
	for _, n := range c.Nodes {
		if n.Address == address {
			return n
		}
	}
	return nil
}

// Select returns the nodes of some node sets less those of others. Roles are groups,
// and "@*" is every node. An empty set's text or an unknown name is an error.
func (c *Cluster) Select(sets, excluded []string) ([]*Node, error) { return nil, errors.ErrUnsupported }

// Load reads cluster.yaml and all that it names.
func Load(path string) (*Cluster, error) { return nil, errors.ErrUnsupported }

// An Edit changes one value, such as {"nodes", "n01", "mac"}, and makes what leads to it.
type Edit struct {
	Path []string
	// Set is the new value, unless Add or Remove changes a list.
	Set         string
	Add, Remove []string
}
