package terminal

import (
	"cmp"
	"errors"
	"io"
	"os"
	osexec "os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service/exec"
)

const (
	// maxQueued is more output than the kernel holds for a pseudo-terminal.
	maxQueued = 128 << 10
	// settle is how long output may pause once the shell has exited, and how long a
	// shell has to save its history after a hang-up.
	settle = 200 * time.Millisecond
)

func serveTerminal(stream *link.Stream, request link.Message) error {
	var settings Settings
	if err := request.Decode(&settings); err != nil {
		return err
	}
	shell, master, err := startLoginShell(settings)
	if err != nil {
		return stream.SendJSON(kindExit, exitReport{NotRun: err.Error()})
	}
	defer master.Close()
	exited, shown := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(exited)
		_ = shell.Wait() // ProcessState has the answer
		_ = master.SetReadDeadline(time.Now())
	}()
	go typeInto(master, stream)
	go func() {
		defer close(shown)
		sendScreen(stream.Writer(kindData), master)
	}()

	select {
	case <-exited:
		<-shown
		return stream.SendJSON(kindExit, exitReport{Exit: connect.ExitOf(shell.ProcessState)})
	case <-stream.Context().Done():
	}
	master.Close()
	select {
	case <-exited:
	case <-time.After(settle):
	}
	exec.EndSession(shell.Process.Pid)
	return nil
}

func startLoginShell(settings Settings) (*osexec.Cmd, *os.File, error) {
	blocking, tty, err := pty.Open()
	if err != nil {
		return nil, nil, err
	}
	defer blocking.Close()
	defer tty.Close()
	// Only a file that is non-blocking from the start can be closed during a read.
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	err = unix.SetNonblock(fd, true)
	master := os.NewFile(uintptr(fd), blocking.Name())

	shell := osexec.Command(loginShell())
	shell.Args[0] = "-" + filepath.Base(loginShell())
	shell.Env = append(os.Environ(), settings.Environment...)
	if os.Getenv("LANG") == "" && settings.Language != "" {
		shell.Env = append(shell.Env, "LANG="+settings.Language)
	}
	shell.Stdin, shell.Stdout, shell.Stderr = tty, tty, tty
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	resize(master, settings.Size)
	if err = cmp.Or(err, setModes(tty, settings)); err == nil {
		err = connect.Start(shell)
	}
	if err != nil {
		master.Close()
	}
	return shell, master, err
}

func setModes(tty *os.File, settings Settings) error {
	modes, err := unix.IoctlGetTermios(int(tty.Fd()), unix.TCGETS)
	if err != nil {
		return err
	}
	modes.Iflag |= unix.IUTF8
	modes.Cc[unix.VERASE] = cmp.Or(settings.Erase, modes.Cc[unix.VERASE])
	return unix.IoctlSetTermios(int(tty.Fd()), unix.TCSETS, modes)
}

// resize fails only on a terminal that is closed. pty.Setsize would make it blocking.
func resize(master *os.File, size Size) {
	if raw, err := master.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
		})
	}
}

func typeInto(master *os.File, stream *link.Stream) {
	for {
		m, err := stream.Recv()
		var size Size
		switch {
		case err != nil:
			return
		case m.Kind == kindData:
			_, _ = master.Write(m.Data) // it fails when the shell is gone
		case m.Kind == kindResize && m.Decode(&size) == nil:
			resize(master, size)
		default:
			stream.Close(m.Unexpected())
		}
	}
}

// sendScreen copies output until a deadline says that the shell has exited, and then
// what is still queued. A job in the background may hold the terminal for ever.
func sendScreen(to io.Writer, master *os.File) {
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
