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
	"runtime"
	"sync"
	"syscall"
	"time"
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

	mu     sync.Mutex
	board  int // its segment, once a rank has asked for it
	closed bool
}

// Listen opens a port. Without a valid address, only ranks of the same node can call it.
func Listen(card Card, rank int, address netip.Addr) (p *Port, err error) {
	if !supported {
		return nil, errors.New("it does not run on " + runtime.GOARCH)
	}
	p = &Port{Card: card, rank: rank, board: -1}
	if p.local, err = net.Listen("unix", "@mp-"+card.socket); err != nil || !address.IsValid() {
		return p, err
	}
	config := net.ListenConfig{Control: unpaced}
	config.SetMultipathTCP(false)
	if p.remote, err = config.Listen(context.Background(), "tcp", netip.AddrPortFrom(address, 0).String()); err != nil {
		p.local.Close()
		return nil, err
	}
	p.Card.address = p.remote.Addr().String()
	return p, nil
}

// Serve answers calls until ctx ends and the port is closed. Without remote, it closes the TCP port at once.
// It returns how many goroutines it keeps.
func (p *Port) Serve(ctx context.Context, host Host, remote bool, tasks *sync.WaitGroup) int {
	p.host = host
	tasks.Go(func() { p.accept(ctx, p.local, tasks) })
	if p.remote != nil && remote {
		tasks.Go(func() { p.accept(ctx, p.remote, tasks) })
		return 2
	}
	if p.remote != nil {
		p.remote.Close()
	}
	return 1
}

// Close leaves the links open.
func (p *Port) Close() {
	p.local.Close()
	if p.remote != nil {
		p.remote.Close()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	syscall.Close(p.board)
	p.board, p.closed = -1, true
}

func (p *Port) accept(ctx context.Context, listener net.Listener, tasks *sync.WaitGroup) {
	greeters := make(chan struct{}, maxGreeters)
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case errors.Is(err, syscall.EMFILE):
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
	rank := binary.LittleEndian.Uint32(hello[secretSize:])
	switch {
	case rank == anySeat:
		_ = p.shareBoard(conn) // the caller reports it
	case p.host.Admit(int(rank)):
		link, err := p.admit(conn, int(rank))
		p.host.Adopt(int(rank), link, err)
	default:
		_ = p.answer(conn, declined, -1)
	}
}

func (p *Port) answer(conn net.Conn, verdict byte, segment int) (err error) {
	answer := append([]byte(p.Card.response), verdict)
	if local, ok := conn.(*net.UnixConn); ok && segment >= 0 {
		_, _, err = local.WriteMsgUnix(answer, syscall.UnixRights(segment), nil)
	} else {
		_, err = conn.Write(answer)
	}
	return err
}

func (p *Port) shareBoard(conn net.Conn) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.board < 0 && !p.closed {
		if p.board, err = newSegment(boardSize); err != nil {
			return err
		}
	}
	return p.answer(conn, admitted, p.board)
}

func (p *Port) admit(conn net.Conn, rank int) (link Link, err error) {
	segment := -1
	if _, local := conn.(*net.UnixConn); local {
		if segment, err = newSegment(segmentSize); err != nil {
			return nil, err
		}
		defer syscall.Close(segment)
	}
	if err := p.answer(conn, admitted, segment); err != nil {
		return nil, err
	}
	return p.link(conn, rank, segment, 0)
}

// Dial makes a link with the rank whose card is given.
func (p *Port) Dial(ctx context.Context, rank int, card Card) (Link, error) {
	conn, segment, err := p.call(ctx, card, uint32(p.rank))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer syscall.Close(segment)
	return p.link(conn, rank, segment, 1)
}

// call returns a connection on which the caller was admitted, and the segment that came with that, or -1.
func (p *Port) call(ctx context.Context, card Card, as uint32) (net.Conn, int, error) {
	network, address := "tcp", card.address
	if card.Node == p.Card.Node {
		network, address = "unix", "@mp-"+card.socket
	} else if address == noAddress {
		return nil, -1, errors.New("its node has no network")
	}
	dialer := net.Dialer{Timeout: silence, KeepAliveConfig: keepAlive, Control: unpaced}
	for try := 1; ; try++ {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, -1, err
		}
		segment, err := knock(ctx, conn, card, as)
		if err == nil {
			return conn, segment, nil
		}
		conn.Close()
		syscall.Close(segment)
		// A rank hangs up on a caller that was stopped for greetingTime.
		if try == 2 || !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) && !errors.Is(err, syscall.EPIPE) {
			return nil, -1, err
		}
	}
}

func knock(ctx context.Context, conn net.Conn, card Card, as uint32) (segment int, err error) {
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := conn.Write(binary.LittleEndian.AppendUint32([]byte(card.knock), as)); err != nil {
		return -1, err
	}
	var answer [secretSize + 1]byte
	switch segment, err = readAnswer(conn, answer[:]); {
	case err != nil:
	case subtle.ConstantTimeCompare(answer[:secretSize], []byte(card.response)) != 1:
		err = fmt.Errorf("something else answers at %v", conn.RemoteAddr())
	case answer[secretSize] != admitted:
		err = ErrDeclined
	}
	return segment, err
}

func readAnswer(conn net.Conn, answer []byte) (segment int, err error) {
	local, ok := conn.(*net.UnixConn)
	if !ok {
		_, err := io.ReadFull(conn, answer)
		return -1, err
	}
	control := make([]byte, syscall.CmsgLen(4))
	_, n, _, _, err := local.ReadMsgUnix(answer, control)
	if err != nil || n < len(control) {
		return -1, err
	}
	return int(binary.NativeEndian.Uint32(control[syscall.CmsgLen(0):])), nil
}

func (p *Port) link(conn net.Conn, rank, segment, side int) (Link, error) {
	remote, isRemote := conn.(*net.TCPConn)
	if isRemote {
		config := keepAlive
		config.Enable = p.host.Watches(rank)
		if err := remote.SetKeepAliveConfig(config); err != nil {
			return nil, err
		}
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
