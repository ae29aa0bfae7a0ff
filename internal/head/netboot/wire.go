package netboot

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

// A wire sends whole packets to one card, which the kernel cannot do for a machine that
// has no address yet. Broadcasts would have every booting machine read all the others' answers.
type wire struct {
	*os.File
	card *net.Interface
	head netip.Addr
}

func openWire(head config.Head) (*wire, error) {
	card, err := net.InterfaceByName(head.Interface)
	if err != nil {
		return nil, err
	}
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot open a packet socket: %w", err)
	}
	return &wire{os.NewFile(uintptr(fd), "packets"), card, head.Address.Addr()}, nil
}

// send addresses a reply as RFC 2131, section 4.1, says.
func (w *wire) send(r *request, reply *dhcpv4.DHCPv4) {
	if r.iPXE && r.booting {
		w.frame(r.mac, unix.ETH_P_IPV6, noRouter(w.card.HardwareAddr, r.mac[:]))
	}
	has := address(r.ClientIPAddr)
	mac, to := r.mac, has
	if !has.IsValid() {
		to = address(reply.YourIPAddr)
	}
	if reply.MessageType() == dhcpv4.MessageTypeNak || !to.IsValid() || !has.IsValid() && r.IsBroadcast() {
		mac, to = config.MAC{255, 255, 255, 255, 255, 255}, netip.AddrFrom4([4]byte{255, 255, 255, 255})
	}
	w.frame(mac, unix.ETH_P_IP, Datagram(netip.AddrPortFrom(w.head, DHCPPort), netip.AddrPortFrom(to, clientPort), reply.ToBytes()))
}

// frame ignores failure, which is one more way for a packet to be lost.
func (w *wire) frame(to config.MAC, protocol uint16, packet []byte) {
	at := &unix.SockaddrLinklayer{Ifindex: w.card.Index, Halen: uint8(len(to)),
		Protocol: binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, protocol))}
	copy(at.Addr[:], to[:])
	if raw, err := w.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Sendto(int(fd), packet, 0, at) })
	}
}

// Datagram returns an IPv4 packet that carries UDP.
func Datagram(from, to netip.AddrPort, payload []byte) []byte {
	const ipHeader, udpHeader, version4, hops = 20, 8, 0x45, 64
	addresses := slices.Concat(from.Addr().AsSlice(), to.Addr().AsSlice())
	length := uint16(udpHeader + len(payload))
	ip := slices.Concat(words(version4<<8, ipHeader+length, 0, 0, hops<<8|unix.IPPROTO_UDP, 0), addresses)
	binary.BigEndian.PutUint16(ip[10:], checksum(ip))
	return slices.Concat(ip, words(from.Port(), to.Port(), length, 0), payload) // UDP's own sum is optional
}

// noRouter returns a router advertisement (RFC 4861) with no lifetime, flag or prefix.
// It configures nothing, and ends iPXE's wait of many seconds for one.
func noRouter(from, to net.HardwareAddr) []byte {
	const version6, advertisement, length, hops = 0x60, 134, 16, 255
	addresses := slices.Concat(linkLocal(from), linkLocal(to))
	message := make([]byte, length)
	message[0] = advertisement
	binary.BigEndian.PutUint16(message[2:], checksum(slices.Concat(addresses, words(length, unix.IPPROTO_ICMPV6), message)))
	return slices.Concat(words(version6<<8, 0, length, unix.IPPROTO_ICMPV6<<8|hops), addresses, message)
}

func linkLocal(card net.HardwareAddr) []byte {
	var m config.MAC
	copy(m[:], card)
	return []byte{0: 0xfe, 0x80, 8: m[0] ^ 2, m[1], m[2], 0xff, 0xfe, m[3], m[4], m[5]}
}

func words(values ...uint16) []byte {
	out, _ := binary.Append(nil, binary.BigEndian, values)
	return out
}

// checksum is RFC 1071's, for an even number of bytes.
func checksum(data []byte) uint16 {
	var sum uint32
	for pair := range slices.Chunk(data, 2) {
		sum += uint32(binary.BigEndian.Uint16(pair))
		sum = sum&0xffff + sum>>16
	}
	return ^uint16(sum)
}
