package render

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

// A device is an interface with its relations worked out.
type device struct {
	config.Interface
	bond    *device // that it is a member of
	parent  *device
	vlans   []*device
	gateway netip.Addr
	// booted marks the card that the initrd leaves up, under the kernel's name.
	booted bool
}

// id names its files. An interface's name cannot hold a colon, nor be this long.
func (d *device) id() string {
	if d.booted {
		return "the-card-that-booted"
	}
	return d.Name
}

func (d *device) isCard() bool { return d.Kind != config.Bond && d.Kind != config.VLAN }

func (d *device) hasMAC() bool { return d.booted || d.MAC != config.MAC{} }

// aside says that changing it cannot cut the node off from the head.
func (d *device) aside() bool { return d.isCard() && !d.booted && d.bond == nil && d.vlans == nil }

func (d *device) bondMode() string { return cmp.Or(d.Mode, "active-backup") }

func (d *device) reaches(address netip.Addr) bool {
	return d.Peer == address || d.Address.Contains(address)
}

func devicesOf(n *config.Node) []*device {
	var devices []*device
	var boot, card *device
	named := map[string]*device{}
	for _, i := range n.Interfaces {
		d := &device{Interface: i}
		if devices, named[i.Name] = append(devices, d), d; i.Boot {
			boot, named[""], d.MAC = d, d, n.MAC
		}
		if d.isCard() && (i.Boot || d.hasMAC() && d.MAC == n.MAC) {
			card = d
		}
		for _, member := range d.Members {
			named[member].bond = d
		}
		if d.Kind == config.VLAN {
			d.parent = named[d.Parent]
			d.parent.vlans = append(d.parent.vlans, d)
		}
	}
	if card == nil { // it is one of the bond's members, but has lost that name
		card = &device{Interface: config.Interface{Kind: config.Ethernet, MAC: n.MAC}, bond: boot}
		devices = slices.Insert(devices, 0, card)
	}
	card.booted = true
	if i := slices.IndexFunc(devices, func(d *device) bool { return d.reaches(n.Gateway) }); i >= 0 && n.Gateway.IsValid() {
		devices[i].gateway = n.Gateway
	}
	return devices
}

// drivers loads the one that no card asks for.
func (all *files) drivers(devices []*device) {
	if slices.ContainsFunc(devices, func(d *device) bool { return d.Kind == config.InfiniBand }) {
		all.add(live("/etc/modules-load.d/huddle.conf", lines("ib_ipoib"), "modprobe ib_ipoib", ""))
	}
}

// alone is the network of one address, as each end of a point-to-point link has.
func alone(address netip.Addr) netip.Prefix { return netip.PrefixFrom(address, address.BitLen()) }
