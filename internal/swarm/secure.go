package swarm

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"io"
	"math/big"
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

// A Network makes the connections of one transfer. They use TLS 1.3, in which both ends
// prove that they have the key that is derived from the token.
type Network struct {
	config func() (*tls.Config, error)

	ctx      context.Context
	cancel   context.CancelFunc
	handlers sync.WaitGroup
	offers   sync.Map // ID to *Holder
}

// NewNetwork returns a network, which must be closed.
func NewNetwork(token Token) *Network {
	n := &Network{config: sync.OnceValues(token.config)}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	return n
}

// Close stops listening and serving.
func (n *Network) Close() {
	n.cancel()
	n.handlers.Wait()
}

func (t Token) config() (*tls.Config, error) {
	key := ed25519.NewKeyFromSeed(t[:])
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		// The key is pinned, so names, dates and authorities have no say.
		ClientAuth: tls.RequireAnyClientCert, InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if !key.Public().(ed25519.PublicKey).Equal(state.PeerCertificates[0].PublicKey) {
				return errors.New("the peer is not part of this transfer")
			}
			return nil
		},
		SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
	}, err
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
	conn, err := n.secure(n.ctx, raw, tls.Server, 4<<10)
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
	conn, err := n.secure(ctx, raw, tls.Client, 2*writeSize)
	if err == nil {
		err = binary.Write(conn, binary.LittleEndian, peer.ID)
	}
	if err != nil {
		raw.Close()
		return nil, err
	}
	return conn, nil
}

func (n *Network) secure(ctx context.Context, raw net.Conn, end func(net.Conn, *tls.Config) *tls.Conn, readSize int) (io.ReadWriteCloser, error) {
	config, err := n.config()
	if err != nil {
		return nil, err
	}
	w := &wire{Conn: raw, in: bufio.NewReaderSize(impatient{raw}, readSize)}
	conn := secured{end(w, config), w}
	return conn, conn.HandshakeContext(ctx)
}

type impatient struct{ net.Conn }

func (c impatient) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(silence)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

// A wire lies below TLS, which would make a system call for each 16 KiB.
type wire struct {
	net.Conn
	in        *bufio.Reader
	gathering bool
	out       []byte
}

func (w *wire) Read(p []byte) (int, error) { return w.in.Read(p) }

func (w *wire) Write(p []byte) (int, error) {
	if !w.gathering {
		return w.Conn.Write(p)
	}
	w.out = append(w.out, p...)
	return len(p), nil
}

// A secured connection is read and written in turn, never at once.
type secured struct {
	*tls.Conn
	wire *wire
}

func (s secured) Write(p []byte) (int, error) {
	s.wire.gathering, s.wire.out = true, s.wire.out[:0]
	n, err := s.Conn.Write(p)
	if s.wire.gathering = false; err == nil {
		_, err = s.wire.Write(s.wire.out)
	}
	return n, err
}

// Buffered is about how much can be read without waiting.
func (s secured) Buffered() int { return s.wire.in.Buffered() }

// Close sends no farewell, which could block. The hashes tell whether data is whole.
func (s secured) Close() error { return s.wire.Close() }
