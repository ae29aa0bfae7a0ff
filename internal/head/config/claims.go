package config

import (
	"fmt"
	"net/netip"
	"strings"
)

// A claim is on something that only one may have, such as a MAC or an address.
type claim struct {
	said  *value
	owner string
}

const taken = "%s has the %s %v, which %s has at %s"

func (l *loader) claim(said *value, thing any, owner, what string) {
	if first, ok := l.claims[thing]; ok {
		l.fail(said, taken, owner, what, thing, first.owner, first.said.place)
		return
	}
	l.claims[thing] = claim{said, owner}
}

func (c *Cluster) networkOf(address netip.Addr) *Network {
	for _, n := range c.Networks {
		if n.Range.Contains(address) {
			return n
		}
	}
	return nil
}

// rangeLine returns where a network is defined.
func (l *loader) rangeLine(n *Network) place {
	if said := l.top.get("networks").get(n.Name).get("range").last(); said != nil {
		return said.place
	}
	return l.top.get("head").get("address").last().place
}

// ranges returns the end of a message about an address that is in no network.
func (l *loader) ranges() string {
	var each []string
	for _, name := range names(l.cluster.Networks) {
		n := l.cluster.Networks[name]
		each = append(each, fmt.Sprintf("%s is %s at %s", name, n.Range, l.rangeLine(n)))
	}
	if len(each) == 0 {
		return "; add one under networks"
	}
	return ": " + strings.Join(each, ", ")
}

// within returns an address with its network's length. given is valid if the file has a length too.
func (l *loader) within(said *value, owner string, address netip.Addr, given netip.Prefix, n *Network) netip.Prefix {
	bits := n.Range.Bits()
	problem := ""
	switch {
	case !n.Range.Contains(address):
		problem = "is outside"
	case given.IsValid() && given.Bits() != bits:
		problem = "has another length than"
	case bits < 31 && (address == n.Range.Addr() || !n.Range.Contains(address.Next())):
		problem = "is kept back as the first or last of"
	}
	if problem != "" {
		l.fail(said, "%s's address %s %s the network %s, which is %s at %s", owner, address, problem, n.Name, n.Range, l.rangeLine(n))
	}
	return netip.PrefixFrom(address, bits)
}
