package projects

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const mostLine = 4096

// grace lets a cancelled make delete what it has half made.
var grace = 3 * time.Second

// runMake returns when make and its process group have ended, and line has had all that they wrote.
func runMake(ctx context.Context, folder string, args []string, line func(string)) error {
	runtime.LockOSThread() // Pdeathsig goes by the thread
	defer runtime.UnlockOSThread()
	said, say, err := os.Pipe()
	if err != nil {
		return err
	}
	defer said.Close()
	defer say.Close()
	cmd := exec.CommandContext(ctx, "make", args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = folder, say, say, grace
	// Messages must be in English to be understood, and a make around the desk is not this one's parent.
	cmd.Env = append(os.Environ(), "PWD="+folder, "LANGUAGE=C", "MAKEFLAGS=", "MAKELEVEL=")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	if err := cmd.Start(); err != nil {
		return err
	}
	var reading sync.WaitGroup
	reading.Go(func() { eachLine(&drain{pipe: said}, line) })
	defer reading.Wait()
	err = cmd.Wait()
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // whatever is left
	_ = said.SetReadDeadline(time.Now())
	return err
}

// A drain reads a pipe until its deadline, and then what it holds at that moment. To wait for
// its end would be to wait for any daemon that the build has started.
type drain struct {
	pipe *os.File
	rest io.Reader
}

func (d *drain) Read(p []byte) (int, error) {
	if d.rest != nil {
		return d.rest.Read(p)
	}
	n, err := d.pipe.Read(p)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	_ = d.pipe.SetReadDeadline(time.Time{})
	held, err := unix.IoctlGetUint32(int(d.pipe.Fd()), unix.TIOCINQ)
	d.rest = io.LimitReader(d.pipe, int64(held))
	return 0, err
}

// eachLine gives only the start of a very long line.
func eachLine(from io.Reader, line func(string)) {
	lines := bufio.NewReaderSize(from, mostLine)
	for {
		start, more, err := lines.ReadLine()
		if err != nil {
			return
		} else if !more {
			line(string(start))
			continue
		}
		line(string(start) + "…")
		for more {
			_, more, _ = lines.ReadLine()
		}
	}
}
