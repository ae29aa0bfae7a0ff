package unwind

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// settleLimit is how long a process may stay in the kernel, or with another tracer.
const settleLimit = time.Second

var (
	errGone    = errors.New("no such process")
	errRefused = errors.New("tracing is not permitted")
)

type process struct {
	pid   int
	start uint64
}

func (p process) path(file string) string { return fmt.Sprintf("/proc/%d/%s", p.pid, file) }

func (p process) read(file string) string {
	text, _ := os.ReadFile(p.path(file))
	return strings.TrimSpace(string(text))
}

// state is a letter as in ps(1).
func (p process) state() (string, error) {
	const state, threads, start = 0, 17, 19 // counted from the end of the name, which may hold anything
	stat := p.read("stat")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) <= start || fields[start] != strconv.FormatUint(p.start, 10) ||
		fields[state] == "Z" && (fields[threads] == "0" || fields[threads] == "1") {
		return "", errGone
	}
	return fields[state], nil
}

// program is displaced if it was rebuilt or deleted since it started, or is in a container.
func (p process) program() (path string, displaced bool) {
	path, _ = os.Readlink(p.path("exe"))
	running, err := os.Stat(p.path("exe"))
	there, _ := os.Stat(path)
	return strings.TrimSuffix(path, " (deleted)"), err == nil && !os.SameFile(running, there)
}

// awaitTraceable spares a tool the wait for a process that cannot stop, and the process
// a stop at some later time.
func (p process) awaitTraceable(ctx context.Context) error {
	tracedBy := regexp.MustCompile(`\nTracerPid:\s+([1-9]\d*)`)
	for deadline := time.Now().Add(settleLimit); ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		state, err := p.state()
		switch tracer := tracedBy.FindStringSubmatch(p.read("status")); {
		case err != nil:
			return err
		case tracer != nil:
			name, _ := os.ReadFile("/proc/" + tracer[1] + "/comm")
			err = fmt.Errorf("%s is tracing it already", clip(strings.TrimSpace(string(name))))
		case state == "D":
			if err = errors.New("it is in uninterruptible sleep in the kernel"); len(p.read("wchan")) > 1 { // 0 if hidden
				err = fmt.Errorf("%w, at %s", err, p.read("wchan"))
			}
		}
		if err == nil || time.Now().After(deadline) {
			return err
		}
	}
	return ctx.Err()
}

// explainRefusal says what to change, given Yama's setting if the kernel has one.
func explainRefusal(scope string, asRoot bool) error {
	var advice string
	switch {
	case scope == "3":
		advice = "kernel.yama.ptrace_scope is 3, which forbids it until the node boots with a lower one"
	case asRoot:
		advice = "root needs CAP_SYS_PTRACE for it, which a container or a security policy may withhold"
	case scope == "2":
		advice = "kernel.yama.ptrace_scope is 2; use --sudo, or have root run: sysctl kernel.yama.ptrace_scope=0"
	case scope == "1":
		advice = "kernel.yama.ptrace_scope is 1; launch the job with huddle mpi, or use --sudo, or have root run: sysctl kernel.yama.ptrace_scope=0"
	default:
		advice = "it is another user's, or is setuid or not dumpable; use --sudo"
	}
	return fmt.Errorf("%w: %s", errRefused, advice)
}
