package starter

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

const firstNodes = 8

// A Plan is what the first file says.
type Plan struct {
	Head Head `json:"-"`
	// Interface is empty if none is fit to boot nodes on.
	Interface string       `json:"interface"`
	Address   netip.Prefix `json:"address"`
	Router    netip.Addr   `json:"-"`
	Nodes     string       `json:"nodes"`
	First     netip.Addr   `json:"first_address"`
	// Notes are for the user to read, and Commands for them to run before serve.
	Notes    []string `json:"notes"`
	Commands []string `json:"commands"`
}

// notForNodes matches what containers, virtual machines, radios and a server's own BMC bring.
var notForNodes = regexp.MustCompile(`^(docker|br-[0-9a-f]{12}$|virbr|lx[cd]br|podman|cni|flannel|cali|vnet|veth[0-9a-f]{7}|ifb|dummy|gretap|erspan|wl|ww|usb|idrac)`)

// fitness is 0 for a card that is never picked unasked.
func (c Card) fitness() int {
	switch {
	case c.Outward || notForNodes.MatchString(c.Name):
		return 0
	case len(c.Addresses) > 0 && c.Addresses[0].Addr().IsPrivate() && c.Addresses[0].Bits() <= 30:
		return 3
	case len(c.Addresses) > 0:
		return 0
	case c.Wired:
		return 2
	}
	return 1
}

func (h Head) pick(name string, p *Plan) (Card, error) {
	var best Card
	var all, rivals []string
	most := 0
	for _, card := range h.Cards {
		switch all = append(all, card.Name); {
		case card.Name == name:
			return card, nil
		case name != "":
		case card.fitness() > most:
			best, most, rivals = card, card.fitness(), nil
		case card.fitness() == most && most > 0:
			rivals = append(rivals, card.Name)
		}
	}
	switch {
	case name != "":
		return best, fmt.Errorf("%.40q is not an Ethernet interface outside any bond or bridge; this machine has %s", name, cmp.Or(strings.Join(all, ", "), "none"))
	case most == 0:
		p.Notes = append(p.Notes, "no interface looks like a private network for nodes, so none will boot yet: "+
			"set head.interface and the addresses, or remove the file and run init --interface NAME")
	case rivals != nil:
		p.Notes = append(p.Notes, fmt.Sprintf("check that the nodes are on %s, and not on %s", best.Name, strings.Join(rivals, " or ")))
	}
	return best, nil
}

// Plan picks the interface, unless one is named, and addresses for the first nodes.
func (h Head) Plan(name string) (*Plan, error) {
	h.Name, _, _ = strings.Cut(strings.ToLower(h.Name), ".")
	if config.CheckName(h.Name) != nil || h.Name == "none" || regexp.MustCompile(`^n\d+$`).MatchString(h.Name) {
		h.Name = "head"
	}
	h.Debian = cmp.Or(h.Debian, "bookworm")
	p := &Plan{Head: h, Notes: []string{}, Commands: []string{}}
	card, err := h.pick(name, p)
	if err != nil {
		return nil, err
	}
	p.Interface = card.Name
	if len(card.Addresses) > 0 {
		p.Address = card.Addresses[0]
	} else if p.Address, err = h.unusedNetwork(); err != nil {
		return nil, err
	} else if card.Name != "" {
		p.Notes = append(p.Notes, card.Name+" has no address yet: give it one as below, and in the head's own network settings so that it lasts")
		p.Commands = append(p.Commands, fmt.Sprintf("ip address add %s dev %s", p.Address, card.Name))
	}
	if card.Name != "" && !card.Up {
		p.Commands = append(p.Commands, fmt.Sprintf("ip link set %s up", card.Name))
	}
	if card.Outward {
		p.Notes = append(p.Notes, card.Name+" also leads outside or has its address by DHCP: check that the nodes' addresses are free, "+
			"and that no other DHCP server answers the nodes. Discovery there takes any machine that boots from the network")
		if p.Address.Contains(card.Router) {
			p.Router = card.Router
		}
	}
	return p, p.placeNodes(card)
}

func (h Head) unusedNetwork() (netip.Prefix, error) {
	for _, first := range []struct{ a, from, to int }{{10, 0, 255}, {172, 16, 31}, {192, 168, 168}} {
		for b := first.from; b <= first.to; b++ {
			p := netip.PrefixFrom(netip.AddrFrom4([4]byte{byte(first.a), byte(b), 0, 1}), 16)
			if !slices.ContainsFunc(h.Routed, p.Overlaps) {
				return p, nil
			}
		}
	}
	return netip.Prefix{}, errors.New("every private network is in use here: give the nodes' interface an address, and run init again")
}

// placeNodes finds the longest run of free addresses, and likes one that starts at a round number.
func (p *Plan) placeNodes(card Card) error {
	free := func(a netip.Addr) bool {
		return p.Address.Contains(a.Next()) && a != p.Address.Addr() && a != p.Router &&
			!slices.ContainsFunc(card.Addresses, func(own netip.Prefix) bool { return own.Addr() == a })
	}
	most := 0
	for _, offset := range []int{257, 101, 11, 2, 1, 3, 4, 5, 6, 7, 8, 9} {
		first := p.Address.Masked().Addr()
		for range offset {
			first = first.Next()
		}
		count := 0
		for a := first; count < firstNodes && free(a); a = a.Next() {
			count++
		}
		if count > most {
			most, p.First, p.Nodes = count, first, fmt.Sprintf("n[01-%02d]", count)
		}
	}
	if most == 0 {
		return fmt.Errorf("%s has the address %s, whose network has no room for nodes", card.Name, p.Address)
	}
	return nil
}
