package gauge

import (
	"bufio"
	"context"
	"crypto/subtle"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/address"
)

// A caller sends the token, and then messages. The first byte of each is either flood,
// or the base-2 logarithm of the message's length, which is answered with as many bytes.
const (
	flood = 0xff
	// MaxPower is the logarithm of the longest message, 8 MiB.
	MaxPower = 23

	chunk = 256 << 10
	// silence is how long a peer may keep the other waiting.
	silence = 10 * time.Second
	// maxCallers bounds what strangers can make a node hold.
	maxCallers = 64
)

// A port is where a node answers the peers of one run.
type port struct {
	listener *net.TCPListener
	token    []byte
	stop     context.CancelFunc
	serving  sync.WaitGroup
}

func listen(network, token string) (*port, error) {
	if len(token) < 16 {
		return nil, errors.New("the token is too short")
	}
	own, err := address.Pick(network)
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(own, 0)))
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	p := &port{listener: listener, token: []byte(token), stop: stop}
	p.serving.Go(func() { p.accept(ctx) })
	return p, nil
}

func (p *port) address() netip.AddrPort { return p.listener.Addr().(*net.TCPAddr).AddrPort() }

func (p *port) close() {
	p.stop()
	p.listener.Close()
	p.serving.Wait()
}

func (p *port) accept(ctx context.Context) {
	callers := make(chan struct{}, maxCallers)
	for {
		callers <- struct{}{}
		conn, err := p.listener.AcceptTCP()
		if err != nil {
			p.listener.Close() // so that peers are refused, and do not wait
			return
		}
		p.serving.Go(func() {
			defer func() { <-callers }()
			defer tie(ctx, conn)()
			p.serve(conn)
		})
	}
}

// tie ends a connection with the context, or when the result is called. What is still
// unsent is then dropped, or it would slow the next measurement.
func tie(ctx context.Context, conn *net.TCPConn) (end func()) {
	_ = conn.SetLinger(0)
	forget := context.AfterFunc(ctx, func() { conn.Close() })
	return func() {
		forget()
		conn.Close()
	}
}

func (p *port) serve(conn net.Conn) {
	_ = conn.SetDeadline(time.Now().Add(silence))
	shown := make([]byte, len(p.token))
	if _, err := io.ReadFull(conn, shown); err != nil || subtle.ConstantTimeCompare(shown, p.token) != 1 {
		return
	}
	_ = conn.SetDeadline(time.Now().Add(2 * MaxTime))
	in, out := bufio.NewReaderSize(conn, chunk), make([]byte, chunk)
	for {
		power, err := in.ReadByte()
		for err == nil && power == flood {
			_, err = conn.Write(out)
		}
		if err != nil || power > MaxPower {
			return
		}
		if _, err := in.Discard(1<<power - 1); err != nil || write(conn, out, 1<<power) != nil {
			return
		}
	}
}

// write sends the buffer as often as it takes to make up the size.
func write(conn net.Conn, buffer []byte, size int) (err error) {
	for ; size > 0 && err == nil; size -= len(buffer) {
		_, err = conn.Write(buffer[:min(size, len(buffer))])
	}
	return err
}
