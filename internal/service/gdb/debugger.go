package gdb

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/connect"
)

const (
	// stopGrace is how long a process gets to stop before its gdb is ended anyway.
	stopGrace = time.Second
	// quitGrace is how long a gdb gets to detach by itself.
	quitGrace     = 2 * time.Second
	watchInterval = 300 * time.Millisecond
)

// A debugger is a gdb and its process.
//
// The process is stopped with SIGSTOP, where gdb would use SIGINT. That one can be
// blocked, and kills a process that is let go before it has taken the signal.
type debugger struct {
	gdb     *connect.Child
	script  *os.File
	lines   chan string // on their way to a gdb that may not be reading
	process *os.Process
	pid     int
	owned   bool
	stopped atomic.Bool // a SIGSTOP was sent, and may still be pending
	release func()
}

func start(path string, order Order) (*debugger, error) {
	if order.PID <= 0 {
		return nil, fmt.Errorf("%d is no process id", order.PID)
	}
	fd, err := unix.MemfdCreate("gdb-script", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	d := &debugger{script: os.NewFile(uintptr(fd), "script"), lines: make(chan string, 16), pid: order.PID, owned: order.Owned}
	cmd := exec.Command(path, "--interpreter=mi", "--quiet", "--nh")
	cmd.Env = append(os.Environ(), "DEBUGINFOD_URLS=") // or every rank would go to the internet
	cmd.ExtraFiles = []*os.File{d.script}
	folder := fmt.Sprintf("/proc/%d/cwd", d.pid)
	if unix.Access(folder, unix.X_OK) == nil {
		cmd.Dir = folder
	}
	if d.gdb, err = connect.Spawn(cmd); err != nil {
		d.script.Close()
		return nil, err
	}
	d.process, _ = os.FindProcess(d.pid) // it cannot fail on Linux
	d.release = sync.OnceFunc(d.end)
	go d.feed()
	return d, nil
}

func (d *debugger) feed() {
	for {
		select {
		case line := <-d.lines:
			_, _ = io.WriteString(d.gdb.Stdin(), line+"\n") // follow sees a dead gdb
		case <-d.gdb.Done():
			return
		}
	}
}

// follow passes on gdb's lines until it ends, and says how it did.
func (d *debugger) follow(heard func(line []byte)) string {
	complaints := connect.NewTail(d.gdb.Stderr())
	var orphaned atomic.Bool
	go func() {
		orphaned.Store(d.watch())
		d.release() // what gdb started may hold its output open
	}()
	out := bufio.NewReader(d.gdb.Stdout())
	for line := []byte(nil); ; {
		piece, more, err := out.ReadLine()
		if err != nil {
			break
		}
		if line = append(line, piece[:min(len(piece), maxLine-len(line))]...); !more {
			heard(line)
			line = line[:0]
		}
	}
	complaints.Settle()
	if d.release(); orphaned.Load() {
		return ""
	}
	exit, _ := d.gdb.Wait()
	how := fmt.Sprint("exit ", exit.Code)
	if exit.Signal != "" {
		how = "signal " + exit.Signal
	}
	return strings.TrimSpace(fmt.Sprintf("gdb ended with %s %s", how, complaints.Bytes()))
}

// watch waits for gdb to end, or reports that the process died unnoticed. gdb does not look
// at one that it has stopped, and keeps its parent from learning of it.
func (d *debugger) watch() (orphaned bool) {
	tick := time.NewTicker(watchInterval)
	defer tick.Stop()
	for dead := 0; dead < 3; dead++ {
		select {
		case <-d.gdb.Done():
			return false
		case <-tick.C:
		}
		if !d.dead() {
			dead = -1
		}
	}
	return true
}

func (d *debugger) dead() bool {
	lives := func(path string) bool {
		status, _ := os.ReadFile(path)
		return !strings.Contains(string(status), "\nState:\tZ")
	}
	if lives(fmt.Sprintf("/proc/%d/status", d.pid)) { // which spares listing the threads
		return false
	}
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", d.pid))
	return len(threads) > 0 && !slices.ContainsFunc(threads, lives)
}

// obey ignores errors, which mean that gdb or the process has just ended.
func (d *debugger) obey(order Order) {
	switch order.Action {
	case Write:
		if order.Script != "" {
			_ = d.script.Truncate(0)
			_, _ = d.script.WriteAt([]byte(order.Script), 0)
		}
		select {
		case d.lines <- order.Line:
		default: // the root waits for each answer, so it never gets this far ahead
		}
	case Wake:
		_ = d.process.Signal(syscall.SIGCONT)
	case Stop:
		d.stop()
	case Cancel:
		if d.executing() { // a function that gdb called
			d.stop()
		} else {
			d.signalGDB(syscall.SIGINT)
		}
	}
}

func (d *debugger) stop() {
	d.stopped.Store(true)
	_ = d.process.Signal(syscall.SIGSTOP)
}

// signalGDB also reaches the shell commands that gdb runs.
func (d *debugger) signalGDB(signal syscall.Signal) {
	select {
	case <-d.gdb.Done():
	default:
		_ = syscall.Kill(-d.gdb.Pid(), signal)
	}
}

// executing tells whether this gdb traces the process, and lets it run.
func (d *debugger) executing() bool {
	file, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", d.pid))
	status := string(file)
	return strings.Contains(status, fmt.Sprintf("\nTracerPid:\t%d\n", d.gdb.Pid())) && !strings.Contains(status, "\nState:\tt")
}

func (d *debugger) end() {
	defer d.script.Close()
	if d.owned {
		_ = d.process.Kill()
		d.signalGDB(syscall.SIGKILL)
		d.gdb.Close()
		return
	}
	// While a process is stopped its breakpoints are out, so it outlives even a killed gdb.
	if d.executing() {
		d.stop()
		for began := time.Now(); d.executing() && time.Since(began) < stopGrace; {
			time.Sleep(5 * time.Millisecond)
		}
	}
	d.gdb.Stdin().Close()
	select {
	case <-d.gdb.Done():
	case <-time.After(quitGrace):
	}
	d.gdb.Close()
	// A gdb that was killed may have left a SIGSTOP of its own.
	if exit, _ := d.gdb.Wait(); d.stopped.Load() || exit.Signal != "" {
		_ = d.process.Signal(syscall.SIGCONT)
	}
}
