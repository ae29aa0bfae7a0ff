package render

import (
	"net/netip"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

// EachHost lists what the nodes' hosts file has, so that DNS agrees with it. The names of
// an address come the longest first.
func EachHost(c *config.Cluster, take func(address netip.Addr, names []string)) {
	s := &site{Cluster: c}
	if c.Head.Address.IsValid() {
		take(c.Head.Address.Addr(), s.host(c.Head.Name, c.Head.Address.Addr()).names)
	}
	for _, n := range c.Nodes {
		for _, h := range s.hostsOf(n) {
			take(h.address, h.names)
		}
	}
}
