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

func (s *site) host(name string, address netip.Addr) host {
	if s.Domain == "" {
		return host{address, []string{name}}
	}
	return host{address, []string{name + "." + s.Domain, name}}
}

// hostsOf returns a node as NAME, and as NAME-NETWORK on each of its other networks.
func (s *site) hostsOf(n *config.Node) (hosts []host) {
	if n.Address.IsValid() {
		hosts = append(hosts, s.host(n.Name, n.Address))
	}
	for _, i := range n.Interfaces {
		if !i.Boot && i.Network != "" && i.Address.IsValid() {
			hosts = append(hosts, s.host(n.Name+"-"+i.Network, i.Address.Addr()))
		}
	}
	return hosts
}

func (s *site) hosts() text {
	t := lines("127.0.0.1 localhost", "::1 localhost ip6-localhost ip6-loopback")
	add := func(h host) { t.line("%s %s", h.address, strings.Join(h.names, " ")) }
	if s.Head.Address.IsValid() {
		add(s.host(s.Head.Name, s.Head.Address.Addr()))
	}
	for _, n := range s.Nodes {
		for _, h := range s.hostsOf(n) {
			add(h)
		}
	}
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

// everyNode is the group that huddle -a takes.
const everyNode = "all"

// foldedGroups returns the node set of each role, and of all nodes.
func (s *site) foldedGroups() map[string]string {
	members := map[string][]string{}
	for _, n := range s.Nodes {
		members[n.Role] = append(members[n.Role], n.Name)
		members[everyNode] = append(members[everyNode], n.Name)
	}
	groups := map[string]string{}
	for _, group := range slices.Concat(s.Roles, []string{everyNode}) {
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
