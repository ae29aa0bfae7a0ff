package exec

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/connect"
)

// maxQueued is more output than the kernel holds for a pseudo-terminal.
const maxQueued = 128 << 10

// Linger is called when a child has exited, and makes CopyOutput return soon.
func Linger(child *connect.Child) error {
	stdout, stderr := child.Pipes()
	deadline := time.Now().Add(linger)
	return errors.Join(stdout.SetReadDeadline(deadline), stderr.SetReadDeadline(deadline))
}

// CopyOutput copies all that a child wrote to one of its outputs, and reports whether
// that had come to its end. If not, another process may hold it open.
func CopyOutput(to io.Writer, pipe *os.File) (ended bool) { return copyOutput(to, pipe, connect.Pump) }

func copyOutput(to io.Writer, pipe *os.File, pump func(io.Writer, io.Reader) error) (ended bool) {
	if err := pump(to, pipe); !errors.Is(err, os.ErrDeadlineExceeded) {
		return err != nil
	}
	// A daemon holds the pipe open or the root is slow. All that the child wrote is in
	// the pipe, and one read takes it, but a terminal yields it in pieces.
	var rest []byte
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			size, _ := unix.FcntlInt(fd, unix.F_GETPIPE_SZ, 0)
			rest = make([]byte, 0, max(size, maxQueued))
			for len(rest) < cap(rest) {
				n, _ := unix.Read(int(fd), rest[len(rest):cap(rest)])
				if n <= 0 {
					return
				}
				rest = rest[:len(rest)+n]
			}
		})
	}
	if len(rest) > 0 {
		_, _ = to.Write(rest) // a dead stream fails the ending too
	}
	return false
}
