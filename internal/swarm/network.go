package swarm

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"
)

const (
	// dialTimeout lets one lost SYN be sent again.
	dialTimeout = 2500 * time.Millisecond
	// silence is how long a source may send nothing, not even a beat.
	silence = 5 * time.Second
	// maxStrangers may be shaking hands at once.
	maxStrangers = 64
	// smallRead is a buffer for headers, which larger reads go past.
	smallRead = 4 << 10
)

// A Token admits its holders to one transfer.
type Token [ed25519.SeedSize]byte

// NewToken returns a token that nobody can guess.
func NewToken() (token Token) {
	_, _ = rand.Read(token[:]) // it never fails
	return token
}

// A Peer is a holder that others can reach.
type Peer struct {
	Address netip.AddrPort
	// ID guards against an address that leads elsewhere for the one who dials it.
	ID uint32
}

// A Network makes the connections of one transfer, and must be closed.
type Network struct {
	// greet has the dialer prove that it has the token.
	greet func(ctx context.Context, raw net.Conn, dialed bool) (io.ReadWriteCloser, error)

	ctx      context.Context
	cancel   context.CancelFunc
	handlers sync.WaitGroup
	offers   sync.Map // ID to *Holder
}

func newNetwork(greet func(context.Context, net.Conn, bool) (io.ReadWriteCloser, error)) *Network {
	n := &Network{greet: greet}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	return n
}

// Close stops listening and serving.
func (n *Network) Close() {
	n.cancel()
	n.handlers.Wait()
}

// Offer serves a holder to the peers that ask for it by id.
func (n *Network) Offer(id uint32, holder *Holder) { n.offers.Store(id, holder) }

// Listen picks a port on one of this machine's addresses.
func (n *Network) Listen(addr netip.Addr) (netip.AddrPort, error) {
	// Multipath TCP, which is Go's default, would only add cost.
	var plain net.ListenConfig
	plain.SetMultipathTCP(false)
	listener, err := plain.Listen(n.ctx, "tcp", netip.AddrPortFrom(addr, 0).String())
	if err != nil {
		return netip.AddrPort{}, err
	}
	context.AfterFunc(n.ctx, func() { listener.Close() })
	strangers := make(chan struct{}, maxStrangers)
	n.handlers.Go(func() {
		defer listener.Close() // peers that are refused go elsewhere
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			strangers <- struct{}{}
			n.handlers.Go(func() { n.answer(conn, func() { <-strangers }) })
		}
	})
	return netip.AddrPortFrom(addr, listener.Addr().(*net.TCPAddr).AddrPort().Port()), nil
}

func (n *Network) answer(raw net.Conn, known func()) {
	defer raw.Close()
	defer context.AfterFunc(n.ctx, func() { raw.Close() })()
	// The deadline is for all reads, so a stranger cannot stretch it.
	patience := time.AfterFunc(silence, func() { raw.Close() })
	var id uint32
	conn, err := n.greet(n.ctx, raw, false)
	if err == nil {
		err = binary.Read(conn, binary.LittleEndian, &id)
	}
	patience.Stop()
	known()
	if holder, offered := n.offers.Load(id); err == nil && offered {
		_ = holder.(*Holder).Serve(n.ctx, conn) // it is for the peer to complain
	}
}

// Dial reaches a peer, for Fetch.
func (n *Network) Dial(ctx context.Context, peer Peer) (io.ReadWriteCloser, error) {
	raw, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", peer.Address.String())
	if err != nil {
		return nil, err
	}
	conn, err := n.greet(ctx, raw, true)
	if err == nil {
		err = binary.Write(conn, binary.LittleEndian, peer.ID)
	}
	if err != nil {
		raw.Close()
		return nil, err
	}
	return conn, nil
}

type impatient struct{ net.Conn }

func (c impatient) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(silence)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}
