// Package starter looks at the head, changing nothing, and writes a first cluster.yaml for it.
package starter

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"
)

// A Head is what can be seen of this machine.
type Head struct {
	Name, Arch string
	// Debian is its release, or empty for another system.
	Debian string
	Keys   []string
	Cards  []Card
	// Routed holds the networks that it already reaches.
	Routed []netip.Prefix
}

// A Card is an Ethernet interface that is in no bond or bridge.
type Card struct {
	Name      string
	Addresses []netip.Prefix
	Up, Wired bool
	// Outward marks one with a default route or an address from DHCP. Router is that route's next hop.
	Outward bool
	Router  netip.Addr
}

// Survey looks at this machine.
func Survey() (Head, error) {
	h := Head{Arch: runtime.GOARCH, Keys: publicKeys()}
	h.Name, _ = os.Hostname() // there is a default
	release, _ := os.ReadFile("/etc/os-release")
	if name := regexp.MustCompile(`(?m)^VERSION_CODENAME="?([a-z]+)`).FindSubmatch(release); name != nil && regexp.MustCompile(`(?m)^ID="?debian`).Match(release) {
		h.Debian = string(name[1])
	}
	links, err := netlink.LinkList()
	if err != nil {
		return h, fmt.Errorf("listing interfaces: %w", err)
	}
	routes, err := netlink.RouteList(nil, netlink.FAMILY_V4)
	if err != nil {
		return h, fmt.Errorf("listing routes: %w", err)
	}
	routers := map[int]net.IP{} // by the index of each interface that has a default route
	for _, route := range routes {
		if to := prefix(route.Dst); to.Bits() > 1 {
			h.Routed = append(h.Routed, to)
			continue
		}
		routers[route.LinkIndex] = route.Gw
		for _, hop := range route.MultiPath {
			routers[hop.LinkIndex] = hop.Gw
		}
	}
	for _, link := range links {
		if err := h.add(link, routers); err != nil {
			return h, fmt.Errorf("looking at %s: %w", link.Attrs().Name, err)
		}
	}
	return h, nil
}

func (h *Head) add(link netlink.Link, routers map[int]net.IP) error {
	attributes := link.Attrs()
	card := Card{Name: attributes.Name, Up: attributes.Flags&net.FlagUp != 0, Wired: attributes.Flags&net.FlagRunning != 0}
	if router, outward := routers[attributes.Index]; outward {
		card.Outward = true
		card.Router, _ = netip.AddrFromSlice(router.To4())
	}
	addresses, err := netlink.AddrList(link, netlink.FAMILY_V4)
	if err != nil {
		return err
	}
	for _, a := range addresses {
		if p := prefix(a.IPNet); p.IsValid() && !p.Addr().IsLinkLocalUnicast() {
			card.Addresses, h.Routed = append(card.Addresses, p), append(h.Routed, p)
			card.Outward = card.Outward || a.Flags&unix.IFA_F_PERMANENT == 0 // a lease runs out
		}
	}
	if attributes.EncapType == "ether" && attributes.MasterIndex == 0 {
		h.Cards = append(h.Cards, card)
	}
	return nil
}

func prefix(n *net.IPNet) netip.Prefix {
	p, _ := netip.ParsePrefix(n.String()) // nil is none
	return p
}

// publicKeys returns those of the user, who is root on a real head.
func publicKeys() (keys []string) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil
	}
	paths, _ := filepath.Glob(filepath.Join(home, ".ssh", "*.pub"))
	for _, path := range paths {
		data, _ := os.ReadFile(path)
		key, _, _, _, err := ssh.ParseAuthorizedKey(data)
		if _, isCertificate := key.(*ssh.Certificate); err == nil && !isCertificate {
			keys = append(keys, strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))))
		}
	}
	return slices.Compact(keys)
}
