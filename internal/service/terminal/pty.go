package terminal

import (
	"cmp"
	"context"
	"io"
	"os"
	osexec "os/exec"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service/exec"
	"github.com/huddle-hpc/huddle/internal/tty"
)

// farewell is how long a shell has to save its history after a hang-up.
const farewell = 200 * time.Millisecond

func serveTerminal(stream *link.Stream, request link.Message) error {
	var settings Settings
	if err := request.Decode(&settings); err != nil {
		return err
	}
	shell, err := StartShell(loginShell(), "", settings)
	if err != nil {
		return stream.SendJSON(kindExit, exitReport{NotRun: err.Error()})
	}
	go typeInto(shell, stream)
	if exit, exited := shell.Show(stream.Context(), stream.Writer(kindData)); exited {
		return stream.SendJSON(kindExit, exitReport{Exit: exit})
	}
	return nil
}

// A Shell is a login shell on a pseudo-terminal of this machine.
type Shell struct {
	cmd    *osexec.Cmd
	master *os.File
}

// StartShell starts a program in a folder, if one is named. Show must follow.
func StartShell(program, folder string, settings Settings) (*Shell, error) {
	master, slave, err := tty.Open()
	if err != nil {
		return nil, err
	}
	defer slave.Close()
	cmd := osexec.Command(program)
	cmd.Args[0], cmd.Dir = "-"+filepath.Base(program), folder
	cmd.Env = append(cmd.Environ(), settings.Environment...)
	if os.Getenv("LANG") == "" && settings.Language != "" {
		cmd.Env = append(cmd.Env, "LANG="+settings.Language)
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = slave, slave, slave
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	tty.Resize(master, settings.Size.Rows, settings.Size.Columns)
	if err = setModes(slave, settings); err == nil {
		err = connect.Start(cmd)
	}
	if err != nil {
		master.Close()
		return nil, err
	}
	return &Shell{cmd, master}, nil
}

// Type waits while the terminal's input is full. Keys for a shell that is gone are dropped.
func (s *Shell) Type(keys []byte) { _, _ = s.master.Write(keys) }

// Resize tells the terminal the size of its screen.
func (s *Shell) Resize(size Size) { tty.Resize(s.master, size.Rows, size.Columns) }

// Show copies the output until the shell exits. If ctx ends first, it hangs up and ends the session.
func (s *Shell) Show(ctx context.Context, screen io.Writer) (_ connect.Exit, byItself bool) {
	defer s.master.Close()
	exited, shown := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(exited)
		_ = s.cmd.Wait() // ProcessState has the answer
		_ = s.master.SetReadDeadline(time.Now())
	}()
	go func() {
		defer close(shown)
		tty.Show(screen, s.master)
	}()

	select {
	case <-exited:
		<-shown
		return connect.ExitOf(s.cmd.ProcessState), true
	case <-ctx.Done():
	}
	s.master.Close()
	select {
	case <-exited:
	case <-time.After(farewell):
	}
	s.EndSession()
	return connect.Exit{}, false
}

// EndSession ends all that the shell started, but for what detached with setsid.
func (s *Shell) EndSession() { exec.EndSession(s.cmd.Process.Pid) }

func setModes(slave *os.File, settings Settings) error {
	modes, err := unix.IoctlGetTermios(int(slave.Fd()), unix.TCGETS)
	if err != nil {
		return err
	}
	modes.Iflag |= unix.IUTF8
	modes.Cc[unix.VERASE] = cmp.Or(settings.Erase, modes.Cc[unix.VERASE])
	return unix.IoctlSetTermios(int(slave.Fd()), unix.TCSETS, modes)
}

func typeInto(shell *Shell, stream *link.Stream) {
	for {
		m, err := stream.Recv()
		var size Size
		switch {
		case err != nil:
			return
		case m.Kind == kindData:
			shell.Type(m.Data)
		case m.Kind == kindResize && m.Decode(&size) == nil:
			shell.Resize(size)
		default:
			stream.Close(m.Unexpected())
		}
	}
}
