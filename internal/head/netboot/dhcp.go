package netboot

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/iana"

	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/listen"
)

// lease only matters to nodes with a system of their own. The others keep their address.
const lease = 24 * time.Hour

// Inside option 175, iPXE lists what it was built with, and takes settings.
const (
	hasHTTP     = 19
	hasBzImage  = 24
	hasEFI      = 36
	noProxyDHCP = 176
)

const httpFirmware = "HTTPClient"

// A request is a DHCP message, and what it shows of its sender.
type request struct {
	*dhcpv4.DHCPv4
	mac config.MAC
	// nameless says that it came from no address. A container on a node may have the client
	// port, but speaks with the node's address.
	nameless bool
	// booting is set for firmware and iPXE, and not for a running system, a switch or a BMC.
	booting bool
	iPXE    bool
	arch    iana.Arch
}

func parseRequest(datagram []byte, from netip.AddrPort) *request {
	// The library insists on the option that ends the list, which a sender may leave out.
	m, err := dhcpv4.FromBytes(append(slices.Clip(datagram), dhcpv4.OptionEnd.Code()))
	if err != nil || from.Port() != clientPort || m.OpCode != dhcpv4.OpcodeBootRequest ||
		m.HWType != iana.HWTypeEthernet || len(m.ClientHWAddr) != len(config.MAC{}) || !m.GatewayIPAddr.IsUnspecified() {
		return nil
	}
	r := &request{DHCPv4: m, mac: config.MAC(m.ClientHWAddr), nameless: from.Addr().IsUnspecified()}
	if multicast := r.mac[0]&1 != 0; multicast || r.mac == (config.MAC{}) {
		return nil
	}
	r.iPXE = slices.Contains(m.UserClass(), "iPXE")
	r.booting = r.nameless && (r.iPXE || strings.HasPrefix(m.ClassIdentifier(), "PXEClient") || r.byHTTP())
	if archs := m.ClientArch(); len(archs) > 0 {
		r.arch = archs[0]
	}
	return r
}

func (r *request) byHTTP() bool { return strings.HasPrefix(r.ClassIdentifier(), httpFirmware) }

func (r *request) firmware() string {
	if l := loaders[r.arch]; l != nil {
		return l.firmware
	}
	return fmt.Sprintf("firmware of type %d", uint16(r.arch))
}

// able tells whether this iPXE can run the script. One in a card's ROM may be cut down.
func (r *request) able() bool {
	features := dhcpv4.Options{}
	_ = features.FromBytes(r.Options.Get(dhcpv4.OptionEtherboot)) // what was read before a fault counts
	has := func(code uint8) bool { return features.Has(dhcpv4.GenericOptionCode(code)) }
	return has(hasHTTP) && (has(hasBzImage) || has(hasEFI))
}

func address(ip net.IP) netip.Addr {
	a, _ := netip.AddrFromSlice(ip.To4())
	if a.IsUnspecified() {
		return netip.Addr{}
	}
	return a
}

// ServeDHCP answers nodes until ctx ends. conn is from listen.Broadcasts.
func (s *Server) ServeDHCP(ctx context.Context, conn *net.UDPConn) error {
	w, err := openWire(s.Served().Head)
	if err != nil {
		conn.Close()
		return err
	}
	defer w.Close()
	return listen.Datagrams(ctx, conn, func(datagram []byte, from netip.AddrPort) {
		r := parseRequest(datagram, from)
		if r == nil {
			return
		}
		answer := func() (known bool) {
			n := s.Served().ByMAC(r.mac)
			if n != nil {
				if reply := s.reply(r, n); reply != nil {
					w.send(r, reply)
				}
			}
			return n != nil
		}
		if !answer() && r.booting && r.MessageType() == dhcpv4.MessageTypeDiscover {
			s.Unknown(r.mac, r.firmware(), func() { answer() })
		}
	})
}

// reply follows RFC 2131, section 4.3. It returns nil where a server must be silent.
func (s *Server) reply(r *request, n *config.Node) *dhcpv4.DHCPv4 {
	c := s.Served()
	head := c.Head.Address
	if !head.Contains(n.Address) {
		return nil
	}
	stopped := func(format string, who netip.Addr) {
		if r.nameless {
			s.advance(n, board.Address, fmt.Sprintf(format, who))
		}
	}
	kind, chosen := dhcpv4.MessageTypeAck, address(r.ServerIdentifier())
	switch r.MessageType() {
	case dhcpv4.MessageTypeDiscover:
		kind = dhcpv4.MessageTypeOffer
	case dhcpv4.MessageTypeRequest:
		if chosen.IsValid() && chosen != head.Addr() {
			stopped("it took the offer of another DHCP server, %s", chosen)
			return nil
		}
		if cmp.Or(address(r.RequestedIPAddress()), address(r.ClientIPAddr)) != n.Address {
			kind = dhcpv4.MessageTypeNak
		}
	case dhcpv4.MessageTypeDecline:
		if chosen == head.Addr() {
			stopped("another machine is using its address, %s", n.Address)
		}
		return nil
	case dhcpv4.MessageTypeInform:
	default:
		return nil
	}
	reply, err := dhcpv4.NewReplyFromRequest(r.DHCPv4, dhcpv4.WithMessageType(kind),
		dhcpv4.WithOption(dhcpv4.OptServerIdentifier(head.Addr().AsSlice())))
	if err != nil {
		return nil
	}
	if kind == dhcpv4.MessageTypeNak {
		return reply
	}
	if kind == dhcpv4.MessageTypeAck {
		reply.ClientIPAddr = r.ClientIPAddr
	}
	describeNetwork(reply, c, n)
	if r.MessageType() == dhcpv4.MessageTypeInform {
		return reply
	}
	reply.YourIPAddr = n.Address.AsSlice()
	reply.UpdateOption(dhcpv4.OptIPAddressLeaseTime(lease))
	if r.booting && n.Image != "" {
		s.direct(r, reply, head.Addr(), n)
	}
	return reply
}

func describeNetwork(reply *dhcpv4.DHCPv4, c *config.Cluster, n *config.Node) {
	head := c.Head.Address
	reply.UpdateOption(dhcpv4.OptSubnetMask(net.CIDRMask(head.Bits(), 32)))
	reply.UpdateOption(dhcpv4.OptHostName(n.Name))
	if c.Domain != "" {
		reply.UpdateOption(dhcpv4.OptDomainName(c.Domain))
	}
	if head.Contains(n.Gateway) {
		reply.UpdateOption(dhcpv4.OptRouter(n.Gateway.AsSlice()))
	}
	if !c.Head.Off[config.DNS] {
		reply.UpdateOption(dhcpv4.OptDNS(head.Addr().AsSlice()))
	}
}

// direct says what to boot: iPXE to firmware, and the script to iPXE.
func (s *Server) direct(r *request, reply *dhcpv4.DHCPv4, head netip.Addr, n *config.Node) {
	// An iPXE that has just come from the head is the best there is: sending it again would loop.
	last := s.Board.Get(n.Name)
	ours := last.Stage == board.Loader && time.Since(last.Since) < time.Minute
	stage, trouble := board.Address, ""
	switch l := loaders[r.arch]; {
	case r.iPXE && (ours || r.able()):
		stage, reply.BootFileName = board.Loader, ScriptURL(head)
	case l == nil:
		trouble = fmt.Sprintf("it has %s (%s), and only BIOS, UEFI amd64 and UEFI arm64 can be booted", r.firmware(), r.arch)
	default:
		if _, err := s.find(l); err != nil {
			trouble = err.Error()
		}
		reply.BootFileName = l.name
		if r.byHTTP() {
			reply.BootFileName = site(head) + "/ipxe/" + l.name
			reply.UpdateOption(dhcpv4.OptClassIdentifier(httpFirmware))
		}
	}
	reply.ServerIPAddr = head.AsSlice()
	if r.iPXE {
		reply.UpdateOption(dhcpv4.OptGeneric(dhcpv4.OptionEtherboot, []byte{noProxyDHCP, 1, 1}))
	}
	s.Board.Update(n.Name, func(record *board.Record) {
		switch record.Stage {
		case board.Unseen, board.Ready, board.Lost:
			record.Stopped, record.StoppedBy = board.Unseen, ""
		case board.Address, stage:
		default: // a node that fails and starts again may never stay long enough at one stage
			record.Stopped, record.StoppedBy = record.Stage, record.Trouble
		}
		record.Stage, record.Trouble = stage, trouble
	})
}
