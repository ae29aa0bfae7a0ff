package deploy

import (
	"bufio"
	"context"
	"crypto/subtle"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/address"
	"github.com/huddle-hpc/huddle/internal/link"
)

// On a stream to Lend, the root sends terms and the holder sends reports.
const (
	kindTerms link.Kind = iota
	kindReport
)

type terms struct{ Network, Token string }

type report struct {
	From netip.AddrPort `json:",omitzero"` // in the first one
	Sent int64
	Done bool
}

const (
	reportEvery = 100 * time.Millisecond
	// maxCallers may be connected without having shown the token. One more pushes out the oldest.
	maxCallers = 16
	maxRequest = 2 << 10
)

// OpenSelf opens this program, even if its file has been removed.
func OpenSelf() (*os.File, error) { return os.Open("/proc/self/exe") }

// Lend is a holder's side of an Offer. It listens until the token is shown or the
// stream ends, and serves this program in as much HTTP as curl needs.
func Lend(stream *link.Stream) error {
	var t terms
	if err := stream.RecvJSON(kindTerms, &t); err != nil {
		return err
	}
	addr, err := address.Pick(t.Network)
	if err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(addr, 0)))
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := stream.SendJSON(kindReport, report{From: listener.Addr().(*net.TCPAddr).AddrPort()}); err != nil {
		return err
	}
	conn, err := admit(stream.Context(), listener, t.Token)
	if err != nil {
		return err
	}
	defer conn.Close()

	sent := make(chan error, 1)
	go func() { sent <- sendSelf(conn) }()
	ticker := time.NewTicker(reportEvery)
	defer ticker.Stop()
	for now := (report{}); !now.Done && err == nil; {
		select {
		case err = <-sent:
			now.Done = err == nil
		case <-ticker.C:
		}
		now.Sent = acknowledged(conn)
		if err == nil {
			err = stream.SendJSON(kindReport, now)
		}
	}
	if err != nil {
		_ = conn.SetLinger(0) // what is still queued must not take up the link
	}
	return err
}

// admit returns the first connection that shows the token, and closes the listener and all others.
func admit(ctx context.Context, listener *net.TCPListener, token string) (*net.TCPConn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer listener.Close()
	arrivals, rightful := make(chan *net.TCPConn), make(chan *net.TCPConn)
	pass := func(conn *net.TCPConn, to chan<- *net.TCPConn) {
		select {
		case to <- conn:
		case <-ctx.Done():
			conn.Close()
		}
	}
	broken := make(chan error, 1)
	go func() {
		conn, err := listener.AcceptTCP()
		for ; err == nil; conn, err = listener.AcceptTCP() {
			pass(conn, arrivals)
		}
		broken <- err
	}()

	// A caller is pushed out by a deadline, which cannot harm one that has had its say.
	var callers []*net.TCPConn
	dismiss := func(conn *net.TCPConn) { _ = conn.SetReadDeadline(time.Now()) }
	for {
		var winner *net.TCPConn
		var err error
		select {
		case conn := <-arrivals:
			if callers = append(callers, conn); len(callers) > maxCallers {
				dismiss(callers[0])
				callers = callers[1:]
			}
			go func() {
				if shows(conn, token) {
					pass(conn, rightful)
				} else {
					conn.Close()
				}
			}()
			continue
		case winner = <-rightful:
		case err = <-broken:
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
		for _, conn := range callers {
			dismiss(conn)
		}
		if err == nil {
			err = winner.SetReadDeadline(time.Time{})
		}
		return winner, err
	}
}

func shows(conn net.Conn, token string) bool {
	in := bufio.NewReader(io.LimitReader(conn, maxRequest))
	request, err := in.ReadString('\n')
	// All of it is read, since closing on unread bytes would reset the connection.
	for line := request; err == nil && strings.TrimSpace(line) != ""; {
		line, err = in.ReadString('\n')
	}
	asked, _, _ := strings.Cut(request, " HTTP/")
	return err == nil && subtle.ConstantTimeCompare([]byte(asked), []byte("GET /"+token)) == 1
}

// sendSelf returns once the other end has read all and hung up.
func sendSelf(conn *net.TCPConn) error {
	self, err := OpenSelf()
	if err != nil {
		return err
	}
	defer self.Close()
	if _, err := io.Copy(conn, io.MultiReader(strings.NewReader("HTTP/1.0 200 OK\r\n\r\n"), self)); err != nil {
		return err
	}
	if err := conn.CloseWrite(); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, io.LimitReader(conn, 1))
	return err
}

// acknowledged counts the bytes that have arrived. Those written may be megabytes ahead.
func acknowledged(conn *net.TCPConn) (bytes int64) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
				bytes = int64(info.Bytes_acked)
			}
		})
	}
	return bytes
}
