package terminal

import (
	"cmp"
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
		tty.Show(stream.Writer(kindData), master)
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
	case <-time.After(farewell):
	}
	exec.EndSession(shell.Process.Pid)
	return nil
}

func startLoginShell(settings Settings) (*osexec.Cmd, *os.File, error) {
	master, slave, err := tty.Open()
	if err != nil {
		return nil, nil, err
	}
	defer slave.Close()
	shell := osexec.Command(loginShell())
	shell.Args[0] = "-" + filepath.Base(loginShell())
	shell.Env = append(os.Environ(), settings.Environment...)
	if os.Getenv("LANG") == "" && settings.Language != "" {
		shell.Env = append(shell.Env, "LANG="+settings.Language)
	}
	shell.Stdin, shell.Stdout, shell.Stderr = slave, slave, slave
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	tty.Resize(master, settings.Size.Rows, settings.Size.Columns)
	if err = setModes(slave, settings); err == nil {
		err = connect.Start(shell)
	}
	if err != nil {
		master.Close()
	}
	return shell, master, err
}

func setModes(slave *os.File, settings Settings) error {
	modes, err := unix.IoctlGetTermios(int(slave.Fd()), unix.TCGETS)
	if err != nil {
		return err
	}
	modes.Iflag |= unix.IUTF8
	modes.Cc[unix.VERASE] = cmp.Or(settings.Erase, modes.Cc[unix.VERASE])
	return unix.IoctlSetTermios(int(slave.Fd()), unix.TCSETS, modes)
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
			tty.Resize(master, size.Rows, size.Columns)
		default:
			stream.Close(m.Unexpected())
		}
	}
}
