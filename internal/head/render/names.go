package render

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/nodeset"
)

func identity(n *config.Node) files {
	id := sha256.Sum256([]byte("huddle machine-id\x00" + n.Cluster.Name + "\x00" + n.Name))
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80 // systemd's are UUIDs of version 4
	return files{atBoot("/etc/hostname", []byte(n.Name+"\n")), atBoot("/etc/machine-id", fmt.Appendf(nil, "%x\n", id[:16]))}
}

// A host is an address and its names, the longest first.
type host struct {
	address netip.Addr
	names   []string
}

func namesOf(c *config.Cluster, name string) []string {
	if c.Domain == "" {
		return []string{name}
	}
	return []string{name + "." + c.Domain, name}
}

// hostsOf returns a node as NAME, and as NAME-NETWORK on each of its other networks.
func hostsOf(c *config.Cluster, n *config.Node) (hosts []host) {
	if n.Address.IsValid() {
		hosts = append(hosts, host{n.Address, namesOf(c, n.Name)})
	}
	for _, i := range n.Interfaces {
		if !i.Boot && i.Network != "" && i.Address.IsValid() {
			hosts = append(hosts, host{i.Address.Addr(), namesOf(c, n.Name+"-"+i.Network)})
		}
	}
	return hosts
}

// EachHost lists the head and the nodes, for their hosts file and for DNS. The names of
// an address come the longest first.
func EachHost(c *config.Cluster, take func(address netip.Addr, names []string)) {
	if head := c.Head.Address.Addr(); head.IsValid() {
		take(head, namesOf(c, c.Head.Name))
	}
	for _, n := range c.Nodes {
		for _, h := range hostsOf(c, n) {
			take(h.address, h.names)
		}
	}
}

func (s *site) hosts() text {
	t := lines("127.0.0.1 localhost", "::1 localhost ip6-localhost ip6-loopback")
	EachHost(s.Cluster, func(address netip.Addr, names []string) { t.line("%s %s", address, strings.Join(names, " ")) })
	return t
}

func (s *site) resolver() text {
	var servers []netip.Addr
	if s.Head.Off[config.DNS] {
		for _, server := range s.Head.Resolvers {
			if server.Port() == 53 && !server.Addr().IsLoopback() {
				servers = append(servers, server.Addr())
			}
		}
	}
	if servers == nil {
		servers = append(servers, s.Head.Address.Addr())
	}
	t := lines("options timeout:2")
	if s.Domain != "" {
		t.line("search %s", s.Domain)
	}
	for _, server := range servers {
		t.line("nameserver %s", server)
	}
	return t
}

// foldedGroups returns the node set of each role, and of all nodes.
func (s *site) foldedGroups() map[string]string {
	members := map[string][]string{}
	for _, n := range s.Nodes {
		members[n.Role] = append(members[n.Role], n.Name)
		members[config.EveryNode] = append(members[config.EveryNode], n.Name)
	}
	groups := map[string]string{}
	for _, group := range slices.Concat(s.Roles, []string{config.EveryNode}) {
		groups[group] = nodeset.Of(members[group]...).String()
	}
	return groups
}

func (s *site) groups() text {
	t, groups := lines("huddle:"), s.foldedGroups()
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		t.line("  %q: %q", group, groups[group])
	}
	return t
}
