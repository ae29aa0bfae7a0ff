package wire

import (
	"context"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	greetingTime = 10 * time.Second
	maxGreeters  = 256
	declined     = 0
	admitted     = 1
)

// ErrDeclined means that the other rank has a link with the caller, or is making one.
var ErrDeclined = errors.New("declined")

var keepAlive = net.KeepAliveConfig{Enable: true, Idle: 2 * time.Second, Interval: time.Second, Count: int(silence/time.Second) - 2}

// A Host decides about the ranks that call a Port.
type Host interface {
	// Admit says whether a link with the rank is wanted. If so, Adopt follows.
	Admit(rank int) bool
	Adopt(rank int, link Link, err error)
	// Watches says whether the rank's death must be noticed even while nothing is sent to it.
	Watches(rank int) bool
}

// A Port makes a rank's links.
type Port struct {
	Card          Card
	rank          int
	host          Host
	local, remote net.Listener
}

// Listen opens a port. Without a valid address, only ranks of the same node can call it.
func Listen(card Card, rank int, address netip.Addr) (p *Port, err error) {
	p = &Port{Card: card, rank: rank}
	if p.local, err = net.Listen("unix", "@mp-"+card.socket); err != nil || !address.IsValid() {
		return p, err
	}
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	if p.remote, err = config.Listen(context.Background(), "tcp", netip.AddrPortFrom(address, 0).String()); err != nil {
		p.local.Close()
		return nil, err
	}
	p.Card.address = p.remote.Addr().String()
	return p, nil
}

// Serve answers calls until ctx ends and the port is closed. Without remote, it closes the TCP port at once.
func (p *Port) Serve(ctx context.Context, host Host, remote bool, tasks *sync.WaitGroup) {
	p.host = host
	tasks.Go(func() { p.accept(ctx, p.local, tasks) })
	if p.remote != nil && remote {
		tasks.Go(func() { p.accept(ctx, p.remote, tasks) })
	} else if p.remote != nil {
		p.remote.Close()
	}
}

// Close leaves the links open.
func (p *Port) Close() {
	p.local.Close()
	if p.remote != nil {
		p.remote.Close()
	}
}

func (p *Port) accept(ctx context.Context, listener net.Listener, tasks *sync.WaitGroup) {
	greeters := make(chan struct{}, maxGreeters)
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case errors.Is(err, unix.EMFILE):
			p.host.Adopt(p.rank, nil, err)
			fallthrough
		case err != nil:
			time.Sleep(50 * time.Millisecond)
		default:
			greeters <- struct{}{}
			tasks.Go(func() {
				p.greet(ctx, conn)
				<-greeters
			})
		}
	}
}

// greet reads the caller's knock and rank, and gives the response, a verdict and, within a node, the memory.
func (p *Port) greet(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_ = conn.SetReadDeadline(time.Now().Add(greetingTime))
	var hello [secretSize + 4]byte
	if _, err := io.ReadFull(conn, hello[:]); err != nil || subtle.ConstantTimeCompare(hello[:secretSize], []byte(p.Card.knock)) != 1 {
		return
	}
	rank := int(binary.LittleEndian.Uint32(hello[secretSize:]))
	if !p.host.Admit(rank) {
		_, _ = conn.Write(append([]byte(p.Card.response), declined))
		return
	}
	link, err := p.admit(conn, rank)
	p.host.Adopt(rank, link, err)
}

func (p *Port) admit(conn net.Conn, rank int) (Link, error) {
	answer := append([]byte(p.Card.response), admitted)
	local, ok := conn.(*net.UnixConn)
	if !ok {
		if _, err := conn.Write(answer); err != nil {
			return nil, err
		}
		return p.link(conn, rank, -1, 0)
	}
	segment, err := newSegment()
	if err != nil {
		return nil, err
	}
	defer unix.Close(segment)
	if _, _, err := local.WriteMsgUnix(answer, unix.UnixRights(segment), nil); err != nil {
		return nil, err
	}
	return p.link(conn, rank, segment, 0)
}

// Dial makes a link with the rank whose card is given.
func (p *Port) Dial(ctx context.Context, rank int, card Card) (Link, error) {
	network, address := "tcp", card.address
	if card.Node == p.Card.Node {
		network, address = "unix", "@mp-"+card.socket
	} else if address == noAddress {
		return nil, errors.New("its node has no network")
	}
	dialer := net.Dialer{Timeout: silence, KeepAliveConfig: keepAlive}
	for try := 1; ; try++ {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		// A rank hangs up on a caller that was stopped for greetingTime.
		if link, err := p.call(ctx, conn, rank, card); try == 2 || !errors.Is(err, io.EOF) && !errors.Is(err, unix.ECONNRESET) {
			return link, err
		}
	}
}

func (p *Port) call(ctx context.Context, conn net.Conn, rank int, card Card) (Link, error) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := conn.Write(binary.LittleEndian.AppendUint32([]byte(card.knock), uint32(p.rank))); err != nil {
		return nil, err
	}
	var answer [secretSize + 1]byte
	segment, err := readAnswer(conn, answer[:])
	if segment >= 0 {
		defer unix.Close(segment)
	}
	switch {
	case err != nil:
		return nil, err
	case subtle.ConstantTimeCompare(answer[:secretSize], []byte(card.response)) != 1:
		return nil, fmt.Errorf("something else answers at %v", conn.RemoteAddr())
	case answer[secretSize] != admitted:
		return nil, ErrDeclined
	}
	return p.link(conn, rank, segment, 1)
}

func readAnswer(conn net.Conn, answer []byte) (segment int, err error) {
	local, ok := conn.(*net.UnixConn)
	if !ok {
		_, err := io.ReadFull(conn, answer)
		return -1, err
	}
	control := make([]byte, unix.CmsgLen(4))
	_, n, _, _, err := local.ReadMsgUnix(answer, control)
	if err != nil || n < len(control) {
		return -1, err
	}
	return int(binary.NativeEndian.Uint32(control[unix.CmsgLen(0):])), nil
}

func (p *Port) link(conn net.Conn, rank, segment, side int) (Link, error) {
	remote, isRemote := conn.(*net.TCPConn)
	if isRemote {
		config := keepAlive
		config.Enable = p.host.Watches(rank)
		if err := remote.SetKeepAliveConfig(config); err != nil {
			return nil, err
		}
	} else if segment < 0 { // the kernel drops a descriptor for which there is no room
		return nil, unix.EMFILE
	}
	fd, err := detach(conn.(syscall.Conn))
	switch {
	case err != nil:
		return nil, err
	case isRemote:
		return &stream{socket: socket{fd: fd}}, nil
	}
	return mapRing(fd, segment, side)
}
