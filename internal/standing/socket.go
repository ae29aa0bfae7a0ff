package standing

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/deploy"
	"github.com/huddle-hpc/huddle/internal/hosts/roster"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// How long the daemon has to answer: one who could do without it, and one who could not.
const briefly, patiently = time.Second, 5 * time.Second

var errNoAnswer = errors.New("no answer")

func within(ctx context.Context, patience time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, patience, fmt.Errorf("%w in %v", errNoAnswer, patience))
}

// Each end begins with this line: both protocols' versions, and the link's limit of silence.
const greeting = "huddle-tree %d %d %d\n"

// atSocket calls use with a name for the socket that fits in an address.
func atSocket[T any](use func(network string, address *net.UnixAddr) (T, error)) (none T, err error) {
	path, err := roster.Path("sock")
	if err != nil {
		return none, err
	}
	if len(path) >= len(unix.RawSockaddrUnix{}.Path) {
		folder, err := os.Open(filepath.Dir(path))
		if err != nil {
			return none, err
		}
		defer folder.Close()
		path = fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), filepath.Base(path))
	}
	return use("unix", &net.UnixAddr{Net: "unix", Name: path})
}

func listen() (*net.UnixListener, error) {
	return atSocket(func(network string, address *net.UnixAddr) (*net.UnixListener, error) {
		os.Remove(address.Name) // an earlier daemon's
		listener, err := net.ListenUnix(network, address)
		if err != nil {
			return nil, err
		}
		listener.SetUnlinkOnClose(false) // by then the name may be a later daemon's
		return listener, os.Chmod(address.Name, 0o600)
	})
}

// checkPeer fails unless the other end is this user's.
func checkPeer(conn *net.UnixConn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var peer *unix.Ucred
	if failed := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) }); failed != nil {
		return failed
	}
	if err == nil && int(peer.Uid) != os.Geteuid() {
		err = errors.New("the socket leads to another user")
	}
	return err
}

func greet(conn net.Conn, silence time.Duration) error {
	_, err := fmt.Fprintf(conn, greeting, protocol, deploy.Protocol, silence)
	return err
}

func readGreeting(in *bufio.Reader) (silence time.Duration, err error) {
	line, err := in.ReadSlice('\n')
	if err != nil {
		return 0, err
	}
	var ours, agents int
	if _, err := fmt.Sscanf(string(line), greeting, &ours, &agents, &silence); err != nil || ours != protocol || agents != deploy.Protocol || silence < time.Millisecond {
		return 0, errors.New("it is another version of Huddle")
	}
	return silence, nil
}

// A connection is a command's link to the daemon.
type connection struct {
	*link.Link
	socket net.Conn
}

// dial returns once the daemon has promised to stay for as long as the connection does.
func dial(ctx context.Context, patience, silence time.Duration) (*connection, error) {
	socket, err := atSocket(func(network string, address *net.UnixAddr) (*net.UnixConn, error) {
		return net.DialUnix(network, nil, address)
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := within(ctx, patience)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { socket.Close() })
	in, silence := bufio.NewReaderSize(socket, readAhead), cmp.Or(silence, tree.DefaultSilence)
	if err = checkPeer(socket); err == nil {
		err = greet(socket, silence)
	}
	if err == nil {
		_, err = readGreeting(in)
	}
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		socket.Close()
		return nil, err
	}
	return &connection{link.New(in, socket, silence, nil), socket}, nil
}

// readAhead is large because one connection carries what all nodes send.
const readAhead = 64 << 10

func (c *connection) close() {
	c.Close(link.ErrClosed)
	c.socket.Close()
}

// ask opens a stream that ends with ctx.
func (c *connection) ask(ctx context.Context, verb string) (*link.Stream, error) {
	stream, err := open(c.Link, request{Verb: verb})
	if err == nil {
		stop := context.AfterFunc(ctx, func() { stream.Close(context.Cause(ctx)) })
		context.AfterFunc(stream.Context(), func() { stop() })
	}
	return stream, err
}
