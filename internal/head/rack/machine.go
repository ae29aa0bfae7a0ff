package rack

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/iana"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/netboot"
)

// A Machine does what firmware and iPXE do.
type Machine struct {
	MAC  config.MAC
	Arch iana.Arch
	// Address is its latest lease.
	Address netip.Addr
	// Waited is the longest that a DHCP reply took.
	Waited time.Duration

	rack *Rack
}

// Machine returns one by its number. Odd ones have BIOS, and even ones UEFI.
func (r *Rack) Machine(number int) *Machine {
	return &Machine{MAC: config.MAC{0x52, 0x54, 0, 0, byte(number >> 8), byte(number)},
		Arch: []iana.Arch{iana.EFI_X86_64, iana.INTEL_X86PC}[number%2], rack: r}
}

// Message returns one from a running system, unless it is modified.
func (m *Machine) Message(kind dhcpv4.MessageType, modifiers ...dhcpv4.Modifier) *dhcpv4.DHCPv4 {
	message, _ := dhcpv4.New(append(modifiers, dhcpv4.WithHwAddr(m.MAC[:]), dhcpv4.WithMessageType(kind))...) // only randomness could fail
	return message
}

// Firmware makes a message that of the machine's PXE.
func (m *Machine) Firmware(message *dhcpv4.DHCPv4) {
	message.SetBroadcast()
	message.UpdateOption(dhcpv4.OptClassIdentifier(fmt.Sprintf("PXEClient:Arch:%05d:UNDI:002001", uint16(m.Arch))))
	message.UpdateOption(dhcpv4.OptClientArch(m.Arch))
}

// IPXE makes a message that of an iPXE that has HTTP and can start Linux.
func (m *Machine) IPXE(message *dhcpv4.DHCPv4) {
	m.Firmware(message)
	message.SetUnicast()
	message.UpdateOption(dhcpv4.OptUserClass("iPXE"))
	message.UpdateOption(dhcpv4.OptGeneric(dhcpv4.OptionEtherboot, []byte{19, 1, 1, 24, 1, 1}))
}

// Lease discovers and requests, and returns the acknowledgement.
func (m *Machine) Lease(as ...dhcpv4.Modifier) (Reply, error) {
	exchange := func(wanted dhcpv4.MessageType, message *dhcpv4.DHCPv4) (Reply, error) {
		began := time.Now()
		reply, err := m.rack.Exchange(message, Nameless)
		if m.Waited = max(m.Waited, time.Since(began)); err == nil && reply.MessageType() != wanted {
			err = fmt.Errorf("%s got a %s in place of a %s", m.MAC, reply.MessageType(), wanted)
		}
		return reply, err
	}
	offer, err := exchange(dhcpv4.MessageTypeOffer, m.Message(dhcpv4.MessageTypeDiscover, as...))
	if err != nil {
		return offer, err
	}
	ack, err := exchange(dhcpv4.MessageTypeAck, m.Message(dhcpv4.MessageTypeRequest, append(as,
		dhcpv4.WithOption(dhcpv4.OptServerIdentifier(offer.ServerIdentifier())), dhcpv4.WithOption(dhcpv4.OptRequestedIPAddress(offer.YourIPAddr)))...))
	if err == nil {
		m.Address, _ = netip.AddrFromSlice(ack.YourIPAddr.To4())
	}
	return ack, err
}

// Dial connects from the machine's address to a port of the head, by "tcp" or "udp".
func (m *Machine) Dial(network string, port uint16) (conn net.Conn, err error) {
	dialer := net.Dialer{Timeout: patience, LocalAddr: &net.TCPAddr{IP: m.Address.AsSlice()}}
	if network == "udp" {
		dialer.LocalAddr = &net.UDPAddr{IP: m.Address.AsSlice()}
	}
	if err := m.rack.Machines.Do(func() error {
		conn, err = dialer.Dial(network, netip.AddrPortFrom(Head.Addr(), port).String())
		return err
	}); err != nil {
		return nil, err
	}
	return conn, conn.SetDeadline(time.Now().Add(patience))
}

// Get fetches by HTTP from the head.
func (m *Machine) Get(url string) (string, error) {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true,
		DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
			to, err := netip.ParseAddrPort(address)
			if err != nil || to.Addr() != Head.Addr() {
				return nil, fmt.Errorf("%s is not the head", address)
			}
			return m.Dial(network, to.Port())
		}}}
	response, err := client.Get(strings.ReplaceAll(url, "${buildarch}", "x86_64"))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", errors.New(response.Status)
	}
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

// TFTP fetches a file from the head, in the large blocks that firmware asks for.
func (m *Machine) TFTP(name string) (file []byte, err error) {
	const read, data, ack, failure, block = 1, 3, 4, 5, 1468
	var conn *net.UDPConn
	if err := m.rack.Machines.Do(func() error {
		conn, err = net.ListenUDP("udp4", &net.UDPAddr{IP: m.Address.AsSlice()})
		return err
	}); err != nil {
		return nil, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience)) // it is open
	_, err = conn.WriteToUDPAddrPort(fmt.Appendf([]byte{0, read}, "%s\x00octet\x00blksize\x00%d\x00", name, block), netip.AddrPortFrom(Head.Addr(), netboot.TFTPPort))
	for packet, next := make([]byte, 4+block), uint16(0); err == nil; {
		n, server, failed := conn.ReadFromUDPAddrPort(packet)
		if failed != nil {
			return nil, failed
		} else if packet[1] == failure {
			return nil, errors.New(string(bytes.TrimRight(packet[4:n], "\x00")))
		}
		number := uint16(0) // for the options
		if packet[1] == data {
			number = binary.BigEndian.Uint16(packet[2:])
		}
		if number != next {
			continue // sent again by an impatient head
		}
		_, err = conn.WriteToUDPAddrPort(binary.BigEndian.AppendUint16([]byte{0, ack}, number), server)
		if next++; number > 0 {
			if file = append(file, packet[4:n]...); n < len(packet) {
				break
			}
		}
	}
	return file, err
}
