package mpi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/pmi"
	"github.com/huddle-hpc/huddle/internal/service/ranks"
)

const (
	exitFailed  = 1
	exitUnknown = 3
	exitNotRun  = 126
	exitMissing = 127

	// grace lets the other ranks finish what they were saying. When all give up over the
	// same bad argument, the one that prints why is seldom the first to exit.
	grace = 500 * time.Millisecond
	// never leaves the other ranks to end by themselves.
	never = time.Duration(-1)
	// overtaking is by how much the news of an echo may beat that of its cause.
	overtaking = 250 * time.Millisecond
)

// An echo says how often a kind of failure is only a library's answer to the death of a
// peer. A dying rank's connections close before its node is told, so that can be heard first.
type echo int

const (
	sometimes echo = iota + 1
	often
)

// lostPeerClasses are Open MPI's MPI_ERR_UNKNOWN, OTHER, INTERN, PROC_ABORTED and PROC_FAILED.
var lostPeerClasses = []int{14, 16, 17, 74, 75}

// A world is what the root knows of the running ranks. run.mu guards it.
type world struct {
	failure *Failure
	failed  time.Time
	ending  bool // the stop is on its way
	aborted map[int]bool

	joined   bool     // some rank has begun MPI_Init
	outsider *Failure // the first rank that ended without it
	departed *node    // the first node whose ranks have all ended

	fencing  int
	gathered ranks.Gathered
}

// fail records a failure, unless there was an earlier one, and stops the ranks after a while.
func (r *run) fail(after time.Duration, f *Failure) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failLocked(after, f)
}

func (r *run) failLocked(after time.Duration, f *Failure) {
	w := &r.world
	if r.ctx.Err() != nil {
		return // it is our doing
	}
	if w.failure == nil || f.echo < w.failure.echo && time.Since(w.failed) < overtaking {
		w.failure, w.failed = f, time.Now()
	}
	switch first := w.failure; {
	case after == 0:
		r.stop(first)
	case after != never && !w.ending:
		w.ending = true
		time.AfterFunc(after, func() { r.stop(first) })
	}
}

func (n *node) blame(rank, code int, format string, args ...any) *Failure {
	return &Failure{Rank: rank, Nodes: n.name, Code: code, Cause: fmt.Sprintf("rank %d on %s ", rank, n.name) + fmt.Sprintf(format, args...)}
}

func (n *node) Aborted(a ranks.Abort) {
	code := a.Code & 0xff
	if code == 0 && a.Code != 0 {
		code = exitFailed
	}
	f := n.blame(a.Rank, code, "aborted the job with code %d", a.Code)
	if a.Message != "" {
		f.Cause += ": " + a.Message
	}
	if a.Code > 0xff || slices.Contains(lostPeerClasses, a.Code) { // MPICH's error codes are large
		f.echo = often
	}
	r := n.run
	r.mu.Lock()
	defer r.mu.Unlock()
	r.world.aborted[a.Rank] = true
	r.failLocked(grace, f)
}

func (n *node) Exited(e ranks.Exit) {
	r := n.run
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.world.aborted[e.Rank]:
	case e.NotRun != "":
		r.failLocked(0, n.blame(e.Rank, exitNotRun, "could not start: %s", e.NotRun))
	case e.Signal != "":
		f := n.blame(e.Rank, 128+signalNumber(e.Signal), "died of signal %s", e.Signal)
		if slices.Contains([]string{"ABRT", "SEGV", "BUS", "PIPE"}, e.Signal) {
			f.echo = sometimes
		}
		r.failLocked(grace, f)
	case e.Code != 0 && e.Stage == pmi.Finalized: // nobody waits for it, and the others may be saving results
		r.failLocked(never, n.blame(e.Rank, e.Code, "exited with code %d", e.Code))
	case e.Code != 0:
		r.failLocked(grace, n.blame(e.Rank, e.Code, "exited with code %d", e.Code))
	case e.Stage == pmi.Initialized:
		r.failLocked(grace, n.blame(e.Rank, exitFailed, "exited without calling MPI_Finalize"))
	case e.Stage == pmi.Outside && r.world.outsider == nil:
		r.world.outsider = n.blame(e.Rank, exitFailed, "exited without calling MPI_Init, in which others wait for it")
		r.checkWaiters()
	}
}

func signalNumber(name string) (number int) {
	if _, err := fmt.Sscanf(name, "signal %d", &number); err != nil { // a real-time signal has no name
		number = int(unix.SignalNum("SIG" + name))
	}
	return number & 0x7f
}

func (n *node) Joined() {
	r := n.run
	r.mu.Lock()
	defer r.mu.Unlock()
	r.world.joined = true
	r.checkWaiters()
}

func (n *node) Fence(part []byte) {
	r, w := n.run, &n.run.world
	r.mu.Lock()
	defer r.mu.Unlock()
	if n.fencing || len(w.gathered)+len(part) >= ranks.MaxGathered {
		r.failLocked(0, &Failure{Rank: -1, Nodes: n.name, Code: exitFailed,
			Cause: fmt.Sprintf("%s gave more to an exchange than fits: once, and %d MiB for all nodes", n.name, ranks.MaxGathered>>20)})
		return
	}
	n.fencing, w.gathered = true, w.gathered.With(part)
	if w.fencing++; w.fencing < len(r.nodes) {
		r.checkWaiters()
		return
	}
	gathered := w.gathered
	w.fencing, w.gathered = 0, nil
	for _, each := range r.nodes {
		each.fencing = false
		each.later(func() { each.far.Release(gathered) })
	}
}

// left notes the end of a node's share, once the job has started.
func (r *run) left(n *node, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.failLocked(0, &Failure{Rank: -1, Nodes: n.name, Code: exitUnknown, Cause: fmt.Sprintf("%s was lost: %v", n.name, err)})
	} else if r.world.departed == nil {
		r.world.departed = n
		r.checkWaiters()
	}
}

// checkWaiters fails a job in which ranks wait for some that will never come.
func (r *run) checkWaiters() {
	switch w := &r.world; {
	case w.joined && w.outsider != nil:
		r.failLocked(grace, w.outsider)
	case w.fencing > 0 && w.departed != nil:
		r.failLocked(grace, &Failure{Rank: -1, Nodes: w.departed.name, Code: exitFailed, echo: often,
			Cause: fmt.Sprintf("the ranks on %s have ended, and others wait for them", w.departed.name)})
	}
}

// verdict is Run's error.
func (r *run) verdict(results []cluster.Result) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	f := r.world.failure
	if f == nil {
		return context.Cause(r.ctx)
	}
	var silent []string
	for _, result := range results {
		if errors.Is(result.Err, errUnconfirmed) {
			silent = append(silent, result.Node)
		}
	}
	if silent != nil {
		told := *f
		told.Cause += fmt.Sprintf("; %s did not confirm that the ranks there ended", fold(silent))
		return &told
	}
	return f
}
