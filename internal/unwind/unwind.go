// Package unwind takes the call stacks of a running process, with eu-stack or gdb.
//
// The process goes on as it was, whatever becomes of the caller. A tool that is killed
// as it attaches leaves a process stopped, so the tool is left to finish: it has its
// own session, and writes to memory rather than to a pipe. It never asks a debuginfod
// server, and runs no script of the user's or the program's.
package unwind

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// maxOutput is the most that a tool may print.
const maxOutput = 16 << 20

// turns keeps more processes from being stopped than there are cores to unwind them.
var turns = make(chan struct{}, runtime.NumCPU())

// Options say how much to take.
type Options struct {
	// AllThreads takes more than the first thread.
	AllThreads bool
	// SystemDebug also reads the debug files under /usr/lib/debug, which is slow. Those
	// in or beside a program or library are always read.
	SystemDebug bool
}

// Take returns the stacks of the process that has this pid and start time, in clock ticks
// since the boot. The context only keeps it from beginning.
func Take(ctx context.Context, pid int, start uint64, options Options) ([]Thread, error) {
	p := process{pid, start}
	for attempt := 1; ; attempt++ {
		if err := p.awaitTraceable(ctx); err != nil {
			return nil, err
		}
		threads, err := p.take(ctx, options)
		if !errors.Is(err, errRefused) {
			return threads, err
		}
		// Somebody else may have been taking the same stacks.
		if attempt == 3 {
			scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
			return nil, explainRefusal(strings.TrimSpace(string(scope)), os.Geteuid() == 0)
		}
	}
}

func (p process) take(ctx context.Context, options Options) ([]Thread, error) {
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	before, err := p.state()
	if err != nil {
		return nil, err
	}
	program, displaced := p.program()
	t, err := chooseTool(displaced)
	if err != nil {
		return nil, err
	}
	mappings := Mappings(p.pid)
	output, complaints, err := t.run(p.pid, options)
	if _, gone := p.state(); gone != nil {
		return nil, gone
	}
	if errors.Is(err, errKilled) && before != "T" {
		_ = syscall.Kill(p.pid, syscall.SIGCONT) // it also takes back a stop that is yet to be delivered
	}
	if err != nil {
		return nil, err
	}
	if threads := assemble(t.parse(output, p.pid), program, mappings); len(threads) > 0 {
		return threads, nil
	}
	if strings.Contains(complaints, "Operation not permitted") || strings.Contains(complaints, "Permission denied") {
		return nil, errRefused
	}
	complaint, _, _ := strings.Cut(complaints, "\n")
	return nil, fmt.Errorf("%s found no stack: %s", t.name, clip(complaint))
}

var errKilled = errors.New("was killed")

// run ignores the tool's exit code, since a stack that breaks off is still worth having.
func (t tool) run(pid int, options Options) (output, complaints string, err error) {
	var files [2]*os.File
	for i := range files {
		fd, err := unix.MemfdCreate(t.name, unix.MFD_CLOEXEC)
		if err != nil {
			return "", "", os.NewSyscallError("memfd_create", err)
		}
		files[i] = os.NewFile(uintptr(fd), t.name)
		defer files[i].Close()
	}
	ctx, cancel := context.WithTimeout(context.Background(), t.limit)
	defer cancel()
	cmd := exec.CommandContext(ctx, t.name, t.args(pid, options)...)
	cmd.Dir, cmd.Env = "/", append(os.Environ(), "DEBUGINFOD_URLS=", "LC_ALL=C")
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = files[0], files[1], &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return "", "", err
	}
	// These hold even if nobody is left to watch the tool.
	for resource, most := range map[int]uint64{unix.RLIMIT_CPU: uint64(t.limit / time.Second), unix.RLIMIT_FSIZE: maxOutput, unix.RLIMIT_CORE: 0} {
		_ = unix.Prlimit(cmd.Process.Pid, resource, &unix.Rlimit{Cur: most, Max: most}, nil) // it may be lower already
	}
	if err := cmd.Wait(); cmd.ProcessState == nil || !cmd.ProcessState.Exited() {
		if ctx.Err() != nil {
			err = fmt.Errorf("it took over %v", t.limit)
		}
		return "", "", fmt.Errorf("%s %w: %w", t.name, errKilled, err)
	}
	read := func(file *os.File) string {
		text, _ := io.ReadAll(io.NewSectionReader(file, 0, maxOutput)) // it is memory
		return string(text)
	}
	return read(files[0]), read(files[1]), nil
}
