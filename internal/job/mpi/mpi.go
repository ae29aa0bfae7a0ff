// Package mpi runs a parallel job: it starts ranks on nodes, carries what they tell
// each other at start-up, and ends them all when one fails.
//
// No rank starts until every node has been reached and has found its programs and
// folders. The first failure ends the job, and only that one is reported. When Run
// returns, all output has been delivered, and every node that can still be heard has
// removed the job's processes and files; the others do so by themselves.
package mpi

import (
	"context"
	"io"
	"syscall"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/cores"
)

// A Job says what to run, and where.
type Job struct {
	Programs []Program
	// Ranks has an entry for each rank, in order.
	Ranks []Rank
	// Environment is the user's, as os.Environ gives it. It is laid over each node's own,
	// without the variables that describe this machine, this login or an outer job.
	Environment []string
	// Folder is the user's working folder. On a node that lacks it, or if it is empty,
	// ranks start where the agent did, which is the home folder.
	Folder string
	// Binding says which CPUs each node gives to its ranks.
	Binding cores.Policy
	// Notice, if set, is told of what the user should know but is no failure.
	Notice func(text string)

	// Stdin goes to rank 0. If it is nil, and for all other ranks, the input is empty.
	// A Read that is blocked when the job ends is left behind.
	Stdin io.Reader
	// Output, if set, is called for each rank before any starts, and says where its
	// output goes; a nil writer discards. Writes are exact, and not whole lines. Those
	// of different ranks may be concurrent. A slow writer slows the ranks of that node,
	// and one that fails ends the job.
	Output func(rank int) (stdout, stderr io.Writer)
	// Done, if set, follows the last output of each rank for which Output was called.
	Done func(rank int)
	// Signals are passed on to every rank. One that comes before they start and would
	// end a process ends the job.
	Signals <-chan syscall.Signal
	// Timeout counts from when the ranks start. Zero means no limit.
	Timeout time.Duration

	// Hold leaves each rank stopped, as by SIGSTOP, with its program loaded and before
	// the first instruction. A debugger may then attach; SIGCONT lets the rank go.
	Hold bool
	// Started, if set, is called once all ranks exist, with an entry for each in order.
	// It has a goroutine of its own, and Run does not wait for it.
	Started func([]Process)
}

// A Program is what some of the ranks run.
type Program struct {
	// Args begins with the program's name. One without a slash is looked for on the
	// ranks' PATH, and then in their working folder. No shell reads any of them.
	Args []string
	// Env holds NAME=value, which overrides Job.Environment and is never left out.
	Env []string
	// Folder, if set, is the working folder, and every node must have it. A relative
	// one starts from Job.Folder.
	Folder string
}

// A Rank is the place of one process.
type Rank struct {
	Node    string // one of the cluster's
	Program int    // an index into Job.Programs
}

// A Process is a rank that was started.
type Process struct {
	Node string
	PID  int
}

// A Failure is the first thing that went wrong with a job.
type Failure struct {
	// Rank is -1 if no single rank is to blame.
	Rank int
	// Nodes is a folded node set, or empty if no node is to blame.
	Nodes string
	// Code is the exit code: the rank's own, what it gave to MPI_Abort, or 128 plus its
	// signal; 127 for a missing program or folder; 3 for a node that was unreachable or
	// lost, and at the time limit.
	Code int
	// Cause is a whole message, which names the rank and the nodes. Nodes wrote some of it.
	Cause string

	echo echo
}

func (f *Failure) Error() string { return f.Cause }

// Run runs a job, and returns nil if every rank exited with 0. The error is a [*Failure],
// or the cause of ctx, whose end ends the job, or that of a writer or of Stdin. After any
// other, the job was not valid and nothing ran.
func Run(ctx context.Context, c *cluster.Cluster, job Job) error {
	r, err := newRun(ctx, c.Nodes(), job)
	if err != nil {
		return err
	}
	return r.on(c)
}
