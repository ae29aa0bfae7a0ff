package proc

import (
	"errors"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"
)

const (
	// kernelThread is PF_KTHREAD.
	kernelThread = 0x200000
	// shortName is the length at which the kernel cuts a name.
	shortName = 15
)

// A Table reads the processes under a /proc. It is safe for concurrent use, and
// should be shared, since it remembers which files hang.
type Table struct {
	Root string

	stalls   stalls
	accounts accounts
}

func (t *Table) pids() ([]int, error) {
	entries, err := os.ReadDir(t.Root)
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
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
	fs, err := procfs.NewFS(t.Root)
	if err != nil {
		return err
	}
	files, err := fs.Proc(pid)
	if err != nil {
		return err
	}
	status, err := files.NewStatus()
	if err != nil {
		return err
	}
	p := Process{PID: pid, UID: int64(status.UIDs[1]), Name: status.Name, State: "?", Resident: status.VmRSS, thread: status.TGID != pid}
	report(p)

	var stat procfs.ProcStat
	if err := t.stalls.guard(file{pid, "stat"}, func() (err error) { stat, err = files.Stat(); return err }); err != nil {
		return err
	}
	p.Name, p.State, p.Parent, p.Threads, p.session = stat.Comm, stat.State, stat.PPID, stat.NumThreads, stat.Session
	p.Start, p.CPUTicks, p.kernel = stat.Starttime, uint64(stat.UTime)+uint64(stat.STime), stat.Flags&kernelThread != 0
	if report(p); p.kernel || t.stalls.crowded() {
		return nil
	}

	if err := t.stalls.guard(file{pid, "cmdline"}, func() (err error) { p.args, err = files.CmdLine(); return err }); err != nil {
		return err
	}
	p.Name = wholeName(p.Name, p.args)
	report(p)
	return nil
}

// wholeName finds the rest of a name that was cut: in the program's path, or in that
// of the script which it runs.
func wholeName(name string, args []string) string {
	for _, arg := range args[:min(len(args), 3)] {
		if base := path.Base(arg); len(name) == shortName && strings.HasPrefix(base, name) && len(base) <= 255 {
			return base
		}
	}
	return name
}
