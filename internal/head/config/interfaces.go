package config

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

const usualMTU = 1500

// network gives a node its address, interfaces and gateway.
func (l *loader) network(n *Node) {
	w, head := n.said, l.cluster.Head
	address, given := splitAddress(l.text(w, "address", ""))
	said := w.get("address").last()
	n.Address = address
	if said != nil && (n.Image != "" || address != head.Address.Addr() || n.Name != head.Name) {
		l.claim(said, address, n.Name, "address")
	}
	boot := Interface{Kind: Ethernet, Boot: true}
	switch {
	case n.Image == "":
	case l.boot == nil:
		l.fail(w.last(), "%s boots the image %s, so head needs an interface and an address; a node with a system of its own has image: none", n.Name, n.Image)
		return
	case said == nil:
		hint := ""
		if twin := l.twin(n.Name); twin != "" {
			hint = "; did you mean " + twin + ", which is another node?"
		} else if w.get("interfaces") != nil {
			hint = ", beside interfaces and not under it"
		}
		l.fail(w.last(), "%s needs an address in %s%s", n.Name, l.boot.Range, hint)
		return
	case address == l.boot.Gateway:
		l.fail(said, "%s has the address %s, which is the gateway of the network at %s", n.Name, address, l.rangeLine(l.boot))
	default:
		boot.Network, boot.MTU, boot.Address = l.boot.Name, l.boot.MTU, l.within(said, n.Name, address, given, l.boot)
	}
	n.Interfaces = l.interfaces(n, boot)
	if n.Image != "" {
		l.gateway(n)
	}
}

func (l *loader) gateway(n *Node) {
	if said := l.get(n.said, "gateway"); len(said) > 0 {
		n.Gateway, _ = splitAddress(l.text(n.said, "gateway", ""))
		if n.Gateway.IsValid() && !slices.ContainsFunc(n.Interfaces, func(i Interface) bool { return i.Address.Contains(n.Gateway) || i.Peer == n.Gateway }) {
			l.fail(said.last(), "the gateway %s is on none of %s's networks", n.Gateway, n.Name)
		}
	} else {
		if n.Gateway = l.boot.Gateway; l.cluster.Head.Gateway {
			n.Gateway = l.cluster.Head.Address.Addr()
		}
		for _, i := range n.Interfaces {
			if network := l.cluster.Networks[i.Network]; network != nil {
				n.Gateway = cmp.Or(n.Gateway, network.Gateway)
			}
		}
	}
	if slices.ContainsFunc(n.Interfaces, func(i Interface) bool { return i.Address.Addr() == n.Gateway }) {
		n.Gateway = netip.Addr{} // it is the others' router
	}
}

// interfaces adds the boot card, and any that a bond or VLAN only names.
func (l *loader) interfaces(n *Node, boot Interface) []Interface {
	var all []Interface
	section := l.get(n.said, "interfaces")
	for name, w := range l.each(section) {
		if len(all) == mostInterfaces {
			l.fail(w.last(), "a node can have at most %d interfaces", mostInterfaces)
			return nil
		}
		all = append(all, l.oneInterface(n, name, w, boot))
	}
	where := func(i Interface) *value { return section.get(i.Name)[0] }
	find := func(name string) int { return slices.IndexFunc(all, func(i Interface) bool { return i.Name == name }) }
	bonds, bootName := map[string]string{}, ""
	for _, i := range all {
		if i.Boot && bootName != "" {
			l.fail(where(i), "%s and %s both have boot: true", bootName, i.Name)
		} else if i.Boot {
			bootName = i.Name
		}
		for _, name := range append(slices.Clip(i.Members), i.Parent) {
			if name == "" || find(name) >= 0 {
				continue
			}
			kind := usualKind(name)
			if kind == Bond || kind == VLAN {
				l.fail(where(i), "%s names %s, which needs an entry under interfaces too", i.Name, name)
				return nil
			}
			all = append(all, Interface{Name: name, Kind: kind})
		}
		if card, _, dotted := strings.Cut(i.Name, "."); dotted && i.Kind == VLAN && i.Parent == "" && find(card) >= 0 && !all[find(card)].Boot {
			l.fail(where(i), "%s would be on the boot interface, and not on %s: give it a parent", i.Name, card)
		}
		if i.Parent != "" && all[find(i.Parent)].Kind == VLAN {
			l.fail(where(i), "the parent of %s must be a card or a bond", i.Name)
		}
		for _, name := range i.Members {
			switch member := &all[find(name)]; {
			case bonds[name] != "":
				l.fail(where(i), "%s is in both %s and %s", name, bonds[name], i.Name)
			case member.Boot || member.Address.IsValid() || member.Kind == Bond || member.Kind == VLAN:
				l.fail(where(i), "%s is in the bond %s, so it must be a plain card: its address or boot: true goes on the bond", name, i.Name)
			case member.MAC == n.MAC && n.MAC != MAC{} && !i.Boot:
				l.fail(where(i), "%s holds the card that %s boots from, so it needs boot: true", i.Name, n.Name)
			default:
				member.MTU = cmp.Or(member.MTU, i.MTU)
			}
			bonds[name] = i.Name
		}
	}
	for _, i := range all {
		if i.MAC == n.MAC && n.MAC != (MAC{}) && !i.Boot && bonds[i.Name] == "" && n.Image != "" {
			l.fail(where(i), "%s is the card that %s boots from, so it needs boot: true", i.Name, n.Name)
		}
	}
	if bootName == "" && n.Image != "" {
		all = slices.Insert(all, 0, boot)
	}
	for _, i := range all {
		parent := slices.IndexFunc(all, func(p Interface) bool { return p.Name == i.Parent || i.Parent == "" && p.Boot })
		if i.Kind == VLAN && n.Image != "" && i.MTU > cmp.Or(all[parent].MTU, usualMTU) { // the kernel would leave it at its parent's
			l.fail(where(i), "%s has the mtu %d, so %s needs at least that", i.Name, i.MTU, cmp.Or(all[parent].Name, "the boot network"))
		}
	}
	order := []Kind{Ethernet, InfiniBand, Bond, VLAN}
	slices.SortStableFunc(all, func(a, b Interface) int { return slices.Index(order, a.Kind) - slices.Index(order, b.Kind) })
	return slices.Clip(all)
}

var (
	bondName = regexp.MustCompile(`^bond\d+$`)
	vlanName = regexp.MustCompile(`(^vlan|\.)\d+$`)
)

// usualKind keeps a bond that lacks its members from passing for a card, which would never appear.
func usualKind(name string) Kind {
	switch {
	case strings.HasPrefix(name, "ib"):
		return InfiniBand
	case bondName.MatchString(name):
		return Bond
	case vlanName.MatchString(name):
		return VLAN
	}
	return Ethernet
}

func (l *loader) oneInterface(n *Node, name string, w view, boot Interface) Interface {
	i := Interface{
		Name: name, Kind: usualKind(name), Boot: l.flag(w, "boot"), MTU: l.number(w, "mtu"),
		Members: shared(l, w, "members", l.list), Mode: l.text(w, "mode", ""),
		Parent: l.text(w, "parent", ""), ID: l.number(w, "id"),
	}
	if len(i.Members) > 0 {
		i.Kind = Bond
	} else if i.ID != 0 {
		i.Kind = VLAN
	}
	i.Kind = cmp.Or(Kind(l.text(w, "type", "")), i.Kind)
	if l.text(w, "mac", "") == n.MAC.String() {
		i.MAC = n.MAC
	} else {
		i.MAC = l.mac(w, n.Name+"'s "+name)
	}
	switch {
	case (i.Kind == Bond) != (len(i.Members) > 0) || i.Kind != Bond && i.Mode != "":
		l.fail(w.last(), "%s: a bond needs members, and only a bond has members or a mode", name)
	case (i.Kind == VLAN) != (i.ID != 0) || i.Kind != VLAN && i.Parent != "":
		l.fail(w.last(), "%s: a VLAN needs an id, and only a VLAN has an id or a parent", name)
	case i.MAC != MAC{} && i.Kind != Ethernet:
		l.fail(w.last(), "%s: only an Ethernet card can be picked by its mac", name)
	case i.Boot && i.Kind != Ethernet && i.Kind != Bond:
		l.fail(w.last(), "%s: a node boots only from an Ethernet card, or a bond of them", name)
	case i.Boot && (w.get("address").last() != nil || w.get("peer").last() != nil || i.MAC != MAC{} && i.MAC != n.MAC):
		l.fail(w.last(), "%s has boot: true, so its address and mac are the node's own: give them there", name)
	case i.Boot:
		i.Network, i.Address, i.MTU = boot.Network, boot.Address, cmp.Or(i.MTU, boot.MTU)
	default:
		l.interfaceAddress(n.Name+"'s "+name, &i, w)
	}
	if i.Kind == Bond {
		i.Mode = cmp.Or(i.Mode, "active-backup")
	}
	return i
}

func (l *loader) interfaceAddress(owner string, i *Interface, w view) {
	address, given := splitAddress(l.text(w, "address", ""))
	i.Peer, _ = splitAddress(l.text(w, "peer", ""))
	network := l.cluster.networkOf(address)
	if name := l.text(w, "network", ""); name != "" {
		if network = l.cluster.Networks[name]; network == nil {
			l.unknown(w, "network", names(l.cluster.Networks))
			return
		}
	}
	if network != nil {
		i.Network, i.MTU = network.Name, cmp.Or(i.MTU, network.MTU)
	}
	said := w.get("address").last()
	switch {
	case i.Peer.IsValid() && (said == nil || i.Peer == address):
		l.fail(w.get("peer").last(), "%s has a peer, so it needs another address of its own", owner)
	case said == nil:
	case i.Peer.IsValid():
		i.Address = cmp.Or(given, netip.PrefixFrom(address, 32))
	case network != nil:
		i.Address = l.within(said, owner, address, given, network)
	case given.IsValid():
		i.Address = given
	case !l.seen[blame{said, inNoNetwork}]:
		l.fail(said, inNoNetwork, owner, address, l.ranges())
	}
	if said != nil {
		l.claim(said, address, owner, "address")
	}
}

const inNoNetwork = "%s has the address %s, which is in no network%s"
