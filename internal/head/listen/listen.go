// Package listen opens serve's sockets. Each hears only what arrives on the boot
// interface, so the same ports stay free for a site's own servers elsewhere.
package listen

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

// backlog holds a datagram from each of several thousand machines.
const backlog = 8 << 20

func on(device string) *net.ListenConfig {
	return &net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		var failure error
		err := raw.Control(func(fd uintptr) { failure = unix.BindToDevice(int(fd), device) })
		return errors.Join(err, failure)
	}}
}

// UDP listens at the head's address.
func UDP(head config.Head, port uint16) (*net.UDPConn, error) {
	return udp(head.Interface, netip.AddrPortFrom(head.Address.Addr(), port))
}

// Broadcasts is UDP for machines that have no address yet.
func Broadcasts(head config.Head, port uint16) (*net.UDPConn, error) {
	return udp(head.Interface, netip.AddrPortFrom(netip.IPv4Unspecified(), port))
}

func udp(device string, at netip.AddrPort) (*net.UDPConn, error) {
	packets, err := on(device).ListenPacket(context.Background(), "udp4", at.String())
	if err != nil {
		return nil, err
	}
	conn := packets.(*net.UDPConn)
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, backlog) != nil {
				_ = conn.SetReadBuffer(backlog) // as much as the system's limit allows
			}
		})
	}
	return conn, nil
}

// Datagrams passes on each one that arrives, until ctx ends. The bytes are lent.
func Datagrams(ctx context.Context, conn *net.UDPConn, take func(datagram []byte, from netip.AddrPort)) error {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	buffer := make([]byte, 8<<10)
	for {
		n, from, err := conn.ReadFromUDPAddrPort(buffer)
		if err != nil {
			return err
		}
		take(buffer[:n], from)
	}
}

// TCP listens at the head's address.
func TCP(head config.Head, port uint16) (net.Listener, error) {
	return on(head.Interface).Listen(context.Background(), "tcp4", netip.AddrPortFrom(head.Address.Addr(), port).String())
}

// Accept fails only when the listener is closed. It waits out a lack of descriptors or
// memory, and the errors that Linux passes on from a connection that has failed already.
func Accept(listener net.Listener) (net.Conn, error) {
	for {
		if conn, err := listener.Accept(); err == nil || errors.Is(err, net.ErrClosed) {
			return conn, err
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// Peer returns the address in a net.Addr's text.
func Peer(remote string) netip.Addr {
	peer, _ := netip.ParseAddrPort(remote)
	return peer.Addr().Unmap()
}

// A Quota keeps one machine from using up what all need. The zero value is ready.
type Quota struct {
	mu   sync.Mutex
	used map[netip.Addr]int
}

// Take returns nil if the peer has its limit already, and else the way to give back.
func (q *Quota) Take(peer netip.Addr, limit int) (release func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.used[peer] >= limit {
		return nil
	}
	if q.used == nil {
		q.used = map[netip.Addr]int{}
	}
	q.used[peer]++
	return sync.OnceFunc(func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.used[peer]--; q.used[peer] == 0 {
			delete(q.used, peer)
		}
	})
}

// Limited hangs up on peers outside a network, and on those with too many connections.
func Limited(listener net.Listener, network netip.Prefix, each int) net.Listener {
	return &limited{Listener: listener, network: network, each: each}
}

type limited struct {
	net.Listener
	network netip.Prefix
	each    int
	quota   Quota
}

func (l *limited) Accept() (net.Conn, error) {
	for {
		conn, err := Accept(l.Listener)
		if err != nil {
			return nil, err
		}
		if peer := Peer(conn.RemoteAddr().String()); l.network.Contains(peer) {
			if release := l.quota.Take(peer, l.each); release != nil {
				return &counted{conn.(*net.TCPConn), release}, nil
			}
		}
		conn.Close()
	}
}

// counted embeds the concrete type, so that files are still sent with sendfile.
type counted struct {
	*net.TCPConn
	release func()
}

func (c *counted) Close() error {
	c.release()
	return c.TCPConn.Close()
}
