package connect

import (
	"cmp"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// SpawnFiles is what a Child holds: three pipes and a pidfd.
	SpawnFiles = 4
	// A closed process gets this long to see the end of its input, then this
	// long to obey SIGTERM.
	closeGrace, termGrace = 250 * time.Millisecond, 3 * time.Second
)

// Child is a process on this machine.
type Child struct {
	cmd                   *exec.Cmd
	stdin, stdout, stderr *os.File

	// Waiting holds a descriptor, so it begins only when somebody asks.
	reap  sync.Once
	ended chan struct{}
	err   error
}

// Spawn starts cmd with pipes, in a session of its own: it can neither touch
// the terminal nor receive the Ctrl-C that is meant for this program.
func Spawn(cmd *exec.Cmd) (*Child, error) { return spawn(cmd, pipe, syscall.SIGTERM) }

// SpawnLive is Spawn for a program whose lines are wanted as it prints them. The C
// library holds them back from a pipe, so stdout is a pseudo-terminal if one can be had.
// It changes no byte. The program is killed if this one is. If cmd.SysProcAttr asks for
// a process group of its own, it stays in this session.
func SpawnLive(cmd *exec.Cmd) (*Child, error) { return spawn(cmd, plainTerminal, syscall.SIGKILL) }

func spawn(cmd *exec.Cmd, stdout func(ours int) (r, w *os.File, err error), orphaned syscall.Signal) (*Child, error) {
	inR, inW, inErr := pipe(1)
	outR, outW, outErr := stdout(0)
	errR, errW, errErr := pipe(0)
	defer closeFiles(inR, outW, errW)

	err := cmp.Or(inErr, outErr, errErr)
	if err == nil {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = inR, outW, errW
		cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{Setsid: true})
		cmd.SysProcAttr.Pdeathsig = orphaned
		err = Start(cmd)
	}
	if err != nil {
		closeFiles(inW, outR, errR)
		return nil, err
	}
	return &Child{cmd: cmd, stdin: inW, stdout: outR, stderr: errR, ended: make(chan struct{})}, nil
}

// pipe is os.Pipe, but spares the runtime's poller the end that is for the child.
func pipe(ours int) (r, w *os.File, err error) {
	var ends [2]int
	if err := syscall.Pipe2(ends[:], syscall.O_CLOEXEC); err != nil {
		return nil, nil, os.NewSyscallError("pipe2", err)
	}
	_, err = unix.FcntlInt(uintptr(ends[ours]), unix.F_SETFL, unix.O_NONBLOCK)
	return os.NewFile(uintptr(ends[0]), "|0"), os.NewFile(uintptr(ends[1]), "|1"), err
}

// plainTerminal is pipe for the child's output, through a pseudo-terminal if it can.
func plainTerminal(ours int) (r, w *os.File, err error) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	master, err := unix.Open("/dev/ptmx", flags|unix.O_NONBLOCK, 0)
	if err != nil {
		return pipe(ours)
	}
	// With all flags off, nothing is translated.
	if unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0) == nil && unix.IoctlSetTermios(master, unix.TCSETS, &unix.Termios{Cflag: unix.CS8 | unix.B38400}) == nil {
		if slave, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, flags); errno == 0 {
			return os.NewFile(uintptr(master), "|0"), os.NewFile(slave, "|1"), nil
		}
	}
	_ = unix.Close(master)
	return pipe(ours)
}

func closeFiles(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}

// Pid is also the id of the child's session and process group.
func (c *Child) Pid() int { return c.cmd.Process.Pid }

// Pipes returns the ends of the child's stdout and stderr.
func (c *Child) Pipes() (stdout, stderr *os.File) { return c.stdout, c.stderr }

// Stdin implements Process.
func (c *Child) Stdin() io.WriteCloser { return c.stdin }

// Stdout implements Process.
func (c *Child) Stdout() io.Reader { return c.stdout }

// Stderr implements Process.
func (c *Child) Stderr() io.Reader { return c.stderr }

// Done is closed once the child has exited.
func (c *Child) Done() <-chan struct{} {
	c.reap.Do(func() {
		go func() {
			awaitExit(c.Pid())
			c.err = c.cmd.Wait()
			close(c.ended)
		}()
	})
	return c.ended
}

// awaitExit waits in the runtime's poller, if the kernel allows. Wait by itself would hold a
// thread, and have the runtime wake others to take over its work.
func awaitExit(pid int) {
	fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
	if err != nil {
		return
	}
	file := os.NewFile(uintptr(fd), "pidfd")
	defer file.Close()
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Read(func(uintptr) (exited bool) { // if it fails, Wait does the waiting
			ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			return ready != 0
		})
	}
}

// Wait implements Process.
func (c *Child) Wait() (Exit, error) {
	<-c.Done()
	if c.cmd.ProcessState == nil {
		return Exit{}, c.err
	}
	return ExitOf(c.cmd.ProcessState), nil
}

// ExitOf says how a process of this machine ended.
func ExitOf(state *os.ProcessState) Exit {
	status := state.Sys().(syscall.WaitStatus)
	if !status.Signaled() {
		return Exit{Code: status.ExitStatus()}
	}
	return Exit{Signal: cmp.Or(strings.TrimPrefix(unix.SignalName(status.Signal()), "SIG"), status.Signal().String())}
}

// Close ends the child's input, and the child itself if that is not enough.
func (c *Child) Close() {
	defer closeFiles(c.stdout, c.stderr)
	c.stdin.Close()
	for _, step := range []struct {
		wait time.Duration
		then syscall.Signal
	}{{closeGrace, syscall.SIGTERM}, {termGrace, syscall.SIGKILL}} {
		select {
		case <-c.Done():
			return
		case <-time.After(step.wait):
			_ = syscall.Kill(-c.Pid(), step.then) // it may have just ended
		}
	}
}
