// Package tty is a server's end of a pseudo-terminal.
package tty

import (
	"errors"
	"io"
	"os"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/connect"
)

const (
	// maxQueued is more output than the kernel holds for a pseudo-terminal.
	maxQueued = 128 << 10
	// settle is how long output may pause once the shell has exited.
	settle = 200 * time.Millisecond
)

// Open returns a master that takes deadlines and can be closed during a read.
func Open() (master, slave *os.File, _ error) {
	blocking, slave, err := pty.Open()
	if err != nil {
		return nil, nil, err
	}
	defer blocking.Close()
	// That needs a file that is non-blocking from the start.
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err == nil {
		if err = unix.SetNonblock(fd, true); err == nil {
			return os.NewFile(uintptr(fd), blocking.Name()), slave, nil
		}
		unix.Close(fd)
	}
	slave.Close()
	return nil, nil, err
}

// Resize fails only on a terminal that is closed. pty.Setsize would make it blocking.
func Resize(master *os.File, rows, columns uint16) {
	if raw, err := master.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: rows, Col: columns})
		})
	}
}

// Show copies output until a deadline says that the shell has exited, and then
// what is still queued. A job in the background may hold the terminal for ever.
func Show(to io.Writer, master *os.File) {
	if err := connect.Pump(to, master); !errors.Is(err, os.ErrDeadlineExceeded) {
		return
	}
	piece := make([]byte, maxQueued/4)
	for sent, patience := 0, settle; sent < maxQueued && patience > 0; {
		began := time.Now()
		_ = master.SetReadDeadline(began.Add(settle))
		n, err := master.Read(piece)
		sent, patience = sent+n, patience-time.Since(began)
		if _, failed := to.Write(piece[:n]); err != nil || failed != nil {
			return
		}
	}
}
