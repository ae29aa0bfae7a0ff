package serve

import (
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

// prepareInterface gives the boot interface the head's address and brings it up, where that
// is still to do. It returns the interface's index, or 0 if there is none.
func (s *server) prepareInterface(head config.Head) (index int, _ error) {
	if head.Interface == "" {
		return 0, nil
	}
	cards, err := net.Interfaces()
	if err != nil {
		return 0, err
	}
	wanted := &net.IPNet{IP: head.Address.Addr().AsSlice(), Mask: net.CIDRMask(head.Address.Bits(), 32)}
	var card net.Interface
	var all []string
	holder := ""
	for _, each := range cards {
		if all = append(all, each.Name); each.Name == head.Interface {
			card = each
		}
		if holder != head.Interface && holds(&each, head) {
			holder = each.Name
		}
	}
	link := &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: card.Index, Name: card.Name}}
	switch {
	case card.Index == 0:
		return 0, fmt.Errorf("the head has no interface %s, only %s: mend cluster.yaml and apply it", head.Interface, strings.Join(all, ", "))
	case holder == "":
		if err := netlink.AddrAdd(link, &netlink.Addr{IPNet: wanted}); err != nil {
			return card.Index, fmt.Errorf("cannot give %s the address %s: %w", card.Name, head.Address, err)
		}
		s.Log(fmt.Sprintf("gave %s the address %s", card.Name, head.Address))
	case holder != card.Name:
		return card.Index, fmt.Errorf("the head's address %s is on %s, not on %s: mend cluster.yaml and apply it", wanted.IP, holder, card.Name)
	}
	if card.Flags&net.FlagUp == 0 {
		if err := netlink.LinkSetUp(link); err != nil {
			return card.Index, fmt.Errorf("cannot bring %s up: %w", card.Name, err)
		}
		s.Log("brought " + card.Name + " up")
	}
	return card.Index, nil
}

// holds tells whether an interface has the head's address.
func holds(card *net.Interface, head config.Head) bool {
	addresses, _ := card.Addrs() // an interface that has just gone holds nothing
	return slices.ContainsFunc(addresses, func(a net.Addr) bool {
		held, ok := a.(*net.IPNet)
		return ok && held.IP.Equal(head.Address.Addr().AsSlice())
	})
}
