// Package gateway lets the boot network reach the outside under the head's address.
//
// The outside is whatever lies behind an interface with a default route. Forwarding is switched
// on for those and the boot interface alone, and a table of nftables holds it to the nodes'
// connections. A guard keeps that so through a flush of the rule set and the death of serve.
// If both are killed, the table stays and tells the next serve where forwarding was off.
// Routing that the site had switched on goes on as before, except
// that the outside cannot open connections to the boot network.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

// recheck bounds how long a new default route or a flushed rule set goes unnoticed.
const recheck = 5 * time.Second

// Serve blocks until ctx ends, and then undoes its work and returns nil. It is for one
// configuration: call it again after a change, even to one without a gateway.
func Serve(ctx context.Context, c *config.Cluster, log func(string)) error {
	g := &gateway{boot: c.Head.Interface, network: c.Head.Address.Masked()}
	g.opened = g.recorded()
	if !c.Head.Gateway {
		if g.opened != nil {
			if err := g.close(); err != nil {
				return err
			}
		}
		<-ctx.Done()
		return nil
	}
	if err := g.open(log); err != nil {
		return errors.Join(err, g.close())
	}
	for last := ""; ; {
		select {
		case <-ctx.Done():
			return g.close()
		case <-time.After(recheck):
		}
		if err := g.open(log); err == nil {
			last = ""
		} else if err.Error() != last {
			last = err.Error()
			log(last)
		}
	}
}

type gateway struct {
	boot    string
	network netip.Prefix
	opened  []string // the interfaces that forward only because of us
	rules   string   // as last installed
	dismiss func()   // ends the guard, if there is one
}

// open installs the rules before anything is forwarded.
func (g *gateway) open(log func(string)) error {
	outside, err := uplinks()
	if err != nil {
		return err
	}
	if forwards("all") { // the site has made the head a router
		g.opened = nil
	}
	closed := slices.DeleteFunc(append([]string{g.boot}, outside...), forwards)
	g.opened = slices.Compact(slices.Sorted(slices.Values(append(g.opened, closed...))))
	rules := g.table(g.name(), "", outside)
	if rules != g.rules || g.recorded() == nil {
		if _, err := nft(g.removal() + rules); err != nil {
			return err
		}
	}
	if rules != g.rules {
		if err := g.guard(outside); err != nil {
			return err
		}
		g.rules = rules
		log("the nodes reach the outside through " + cmp.Or(strings.Join(outside, " and "), "nothing yet, since the head has no default route"))
	}
	return setForwarding(g.opened, "1")
}

func (g *gateway) close() error {
	g.dismissGuard()
	if !forwards("all") {
		if err := setForwarding(g.opened, "0"); err != nil {
			return err
		}
	}
	if g.recorded() == nil {
		return nil
	}
	_, err := nft(g.removal())
	return err
}

func uplinks() (names []string, _ error) {
	routes, err := netlink.RouteListFiltered(netlink.FAMILY_V4, &netlink.Route{}, netlink.RT_FILTER_DST)
	for _, route := range routes {
		for _, hop := range append(route.MultiPath, &netlink.NexthopInfo{LinkIndex: route.LinkIndex}) {
			if link, err := net.InterfaceByIndex(hop.LinkIndex); err == nil {
				names = append(names, link.Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

func setting(link string) string { return "/proc/sys/net/ipv4/conf/" + link + "/forwarding" }

func forwards(link string) bool {
	value, _ := os.ReadFile(setting(link))
	return string(value) == "1\n"
}

// setForwarding passes over interfaces that are gone.
func setForwarding(links []string, value string) error {
	for _, link := range links {
		if err := os.WriteFile(setting(link), []byte(value), 0); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return nil
}
