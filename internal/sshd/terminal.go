package sshd

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// openTerminal returns a master whose reads can be interrupted, which creack/pty's cannot.
func openTerminal() (master, slave *os.File, err error) {
	if master, err = os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0); err != nil {
		return nil, nil, err
	}
	var number uint32
	if err = control(master, func(fd int) (err error) {
		number, err = unix.IoctlGetUint32(fd, unix.TIOCGPTN)
		return errors.Join(err, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	}); err == nil {
		slave, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err != nil {
		master.Close()
	}
	return master, slave, err
}

func control(f *os.File, use func(fd int) error) (err error) {
	raw, rawErr := f.SyscallConn()
	if rawErr == nil {
		rawErr = raw.Control(func(fd uintptr) { err = use(int(fd)) })
	}
	return errors.Join(rawErr, err)
}

func (s *session) resize() error {
	return control(s.terminal, func(fd int) error { return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, s.size) })
}

// lastWords reads a terminal, and after its deadline only what is waiting there: a job in the
// background must not keep the session open.
type lastWords struct{ terminal *os.File }

func (l lastWords) Read(p []byte) (n int, err error) {
	if n, err = l.terminal.Read(p); !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	if control(l.terminal, func(fd int) error { n, err = unix.Read(fd, p); return err }) != nil || n == 0 {
		return 0, io.EOF
	}
	return n, nil
}
