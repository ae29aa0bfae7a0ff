// Package address picks the address on which a machine listens for other nodes.
package address

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
)

// Loopback is the network of nodes that all are this machine.
const Loopback = "127.0.0.0/8"

// Check reports a network that is neither an interface's name nor a range such as 10.1.0.0/16.
func Check(network string) error {
	_, notRange := netip.ParsePrefix(network)
	_, notAddress := netip.ParseAddr(network)
	if notAddress == nil || notRange != nil && strings.ContainsAny(network, "/ \t\n,") {
		return fmt.Errorf("network %.80q: expected an interface such as ib0, or a range such as 10.1.0.0/16", network)
	}
	return nil
}

// Pick returns this machine's address in a network. With none named, that is the
// address that ssh came in by, else that of the first interface that is up.
func Pick(network string) (netip.Addr, error) {
	// Under srun and the like, this is inherited from another machine, so it must be among ours.
	var entry netip.Addr
	if login := strings.Fields(os.Getenv("SSH_CONNECTION")); len(login) == 4 {
		entry, _ = netip.ParseAddr(login[2])
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		return netip.Addr{}, err
	}
	within, _ := netip.ParsePrefix(network)
	var found []netip.Addr
	for _, each := range interfaces {
		for _, addr := range usable(each) {
			named := each.Name == network || within.Contains(addr)
			if addr == entry.Unmap() && (named || network == "") {
				return addr, nil
			}
			if named || network == "" && !addr.IsLoopback() {
				found = append(found, addr)
			}
		}
	}
	switch {
	case len(found) > 0:
		return found[max(0, slices.IndexFunc(found, netip.Addr.Is4))], nil
	case network == "":
		return netip.Addr{}, errors.New("no network is up")
	}
	return netip.Addr{}, fmt.Errorf("no address in the network %s", network)
}

func usable(each net.Interface) (found []netip.Addr) {
	if each.Flags&net.FlagRunning == 0 {
		return nil
	}
	addrs, _ := each.Addrs() // it may have just gone
	for _, addr := range addrs {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil && (prefix.Addr().Is4() || !prefix.Addr().IsLinkLocalUnicast()) {
			found = append(found, prefix.Addr())
		}
	}
	return found
}

// Toward returns the address from which this machine would reach another. It sends nothing.
func Toward(other netip.Addr) (netip.Addr, error) {
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(other, 9)))
	if err != nil {
		return netip.Addr{}, err
	}
	defer conn.Close()
	return conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap(), nil
}
