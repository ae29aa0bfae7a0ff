package proc

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// A Table reads the processes under a /proc. It is safe for concurrent use, and
// should be shared, since it remembers which files hang.
type Table struct {
	Root string

	stalls   stalls
	accounts accounts
}

func (t *Table) pids() (pids []int, _ error) {
	folder, err := os.Open(t.Root)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	names, err := folder.Readdirnames(0)
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return pids, err
}

// read leaves out processes that are gone or hidden. Each is read in its own
// goroutine, which is left behind if it takes too long.
func (t *Table) read(pids []int) []Process {
	type reading struct {
		known atomic.Pointer[Process]
		done  chan struct{}
	}
	readings := make([]reading, len(pids))
	for i, pid := range pids {
		r := &readings[i]
		r.done = make(chan struct{})
		r.known.Store(&Process{PID: pid, UID: -1, Name: "?", State: "?"})
		go func() {
			defer close(r.done)
			if err := t.readOne(pid, func(p Process) { r.known.Store(&p) }); err != nil && !errors.Is(err, errStalled) {
				r.known.Store(nil)
			}
		}()
		select {
		case <-r.done:
		case <-time.After(stallHint):
		}
	}
	processes := make([]Process, 0, len(pids))
	deadline := time.Now().Add(stallLimit)
	for i := range readings {
		select {
		case <-readings[i].done:
		case <-time.After(time.Until(deadline)):
		}
		if known := readings[i].known.Load(); known != nil {
			p := *known
			if p.Command = []byte(strings.TrimRight(strings.Join(p.args, " "), " ")); len(p.Command) == 0 {
				p.Command = []byte("[" + p.Name + "]")
			}
			processes = append(processes, p)
		}
	}
	return processes
}

// readOne takes the files in the order of their risk, and reports after each. status
// needs no lock, stat waits for an exec, and cmdline for the process's memory.
func (t *Table) readOne(pid int, report func(Process)) error {
	p := Process{PID: pid, State: "?"}
	if err := t.parse(pid, "status", p.takeStatus); err != nil {
		return err
	}
	report(p)
	if err := t.stalls.guard(file{pid, "stat"}, func() error { return t.parse(pid, "stat", p.takeStat) }); err != nil {
		return err
	}
	if report(p); p.kernel || t.stalls.crowded() {
		return nil
	}
	if err := t.stalls.guard(file{pid, "cmdline"}, func() error { return t.parse(pid, "cmdline", p.takeArguments) }); err != nil {
		return err
	}
	report(p)
	return nil
}
