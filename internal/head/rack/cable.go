package rack

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/head/netboot"
)

// Places in an Ethernet frame that holds UDP.
const protocolAt, portAt, payloadAt = 23, 36, 42

var (
	// Nameless is where a machine's requests come from before it has an address.
	Nameless = netip.AddrPortFrom(netip.IPv4Unspecified(), dhcpv4.ClientPort)

	everyCard = bytes.Repeat([]byte{255}, 6)
	ipv4      = binary.BigEndian.AppendUint16(nil, unix.ETH_P_IP)
)

// openCable makes a socket that sends any frame, and receives those for DHCP's client port.
func (r *Rack) openCable(index int) error {
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	r.cable = os.NewFile(uintptr(fd), cableName)
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_ABS, K: protocolAt},
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: unix.IPPROTO_UDP, Jf: 3},
		{Code: unix.BPF_LD | unix.BPF_H | unix.BPF_ABS, K: portAt},
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: dhcpv4.ClientPort, Jf: 1},
		{Code: unix.BPF_RET, K: 1 << 16},
		{Code: unix.BPF_RET},
	}
	return errors.Join(
		unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 16<<20),
		unix.Bind(fd, &unix.SockaddrLinklayer{Ifindex: index, Protocol: binary.NativeEndian.Uint16(ipv4)}))
}

// A Reply is a DHCP message that reached its machine.
type Reply struct {
	*dhcpv4.DHCPv4
	Broadcast bool
}

func (r *Rack) sortReplies() {
	for frame := make([]byte, 2048); ; {
		n, err := r.cable.Read(frame)
		if err != nil {
			return
		}
		m, err := dhcpv4.FromBytes(slices.Clone(frame[min(n, payloadAt):n]))
		broadcast := bytes.HasPrefix(frame, everyCard)
		if err == nil && (broadcast || bytes.HasPrefix(frame, m.ClientHWAddr)) {
			if waiting, ok := r.replies.LoadAndDelete(exchangeOf(m)); ok {
				waiting.(chan Reply) <- Reply{m, broadcast}
			}
		}
	}
}

func exchangeOf(m *dhcpv4.DHCPv4) string { return fmt.Sprint(m.ClientHWAddr, m.TransactionID) }

// Send broadcasts a message once, and returns where any reply will come.
func (r *Rack) Send(m *dhcpv4.DHCPv4, from netip.AddrPort) <-chan Reply {
	reply := make(chan Reply, 1)
	r.replies.Store(exchangeOf(m), reply)
	to := netip.AddrPortFrom(netip.AddrFrom4([4]byte(everyCard)), netboot.DHCPPort)
	_, _ = r.cable.Write(slices.Concat(everyCard, m.ClientHWAddr, ipv4, netboot.Datagram(from, to, m.ToBytes()))) // no reply will say so
	return reply
}

// Exchange sends a message and waits for the reply.
func (r *Rack) Exchange(m *dhcpv4.DHCPv4, from netip.AddrPort) (Reply, error) {
	select {
	case reply := <-r.Send(m, from):
		return reply, nil
	case <-time.After(patience):
		return Reply{}, fmt.Errorf("no reply to the %s of %s", m.MessageType(), m.ClientHWAddr)
	}
}
