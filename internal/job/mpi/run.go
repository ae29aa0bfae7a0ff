package mpi

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/exec"
	"github.com/huddle-hpc/huddle/internal/service/ranks"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// A run is a job under way.
type run struct {
	Job
	plan  []byte
	names []string
	nodes []*node
	flow  *exec.Flow
	// ctx ends when the ranks are to be stopped.
	ctx  context.Context
	stop context.CancelCauseFunc
	// started is closed once every node is ready.
	started chan struct{}

	mu       sync.Mutex
	muster   muster
	outputs  []*[2]io.Writer // by rank; nil unless it is between Output and Done
	pids     []Process
	reported int // nodes that have told their pids
	world    world
}

func newRun(ctx context.Context, members []string, job Job) (*run, error) {
	plan, shares, err := job.plan(members)
	if err != nil {
		return nil, err
	}
	r := &run{Job: job, names: plan.Nodes, started: make(chan struct{}), outputs: make([]*[2]io.Writer, len(job.Ranks))}
	if r.plan, err = json.Marshal(plan); err != nil {
		return nil, err
	}
	for index, share := range shares {
		r.nodes = append(r.nodes, &node{run: r, name: plan.Nodes[index], ranks: share})
	}
	r.ctx, r.stop = context.WithCancelCause(ctx)
	r.world.aborted = map[int]bool{}
	r.flow = exec.NewFlow(r.stop)
	return r, nil
}

func (r *run) on(c *cluster.Cluster) error {
	go r.supervise()
	defer r.stop(nil)
	byName := map[string]*node{}
	for _, n := range r.nodes {
		byName[n.name] = n
	}
	results, err := c.DoOn(r.ctx, r.names, cluster.Work{
		Service: ranks.Name,
		On: func(ctx context.Context, index int, contact tree.Contact, _ *cluster.Result) service.Outcome {
			return r.nodes[index].attend(ctx, index, contact)
		},
		Done: func(result cluster.Result) { byName[result.Node].ended(result) },
	})
	if results == nil {
		return err
	}
	return r.verdict(results)
}

// supervise follows what comes from outside the job: time and signals.
func (r *run) supervise() {
	started, rollCall := r.started, time.NewTicker(time.Second)
	defer rollCall.Stop()
	var limit <-chan time.Time
	for signals := r.Signals; ; {
		select {
		case <-r.ctx.Done():
			return
		case <-rollCall.C:
			r.checkMuster()
		case <-started:
			rollCall.Stop()
			if started = nil; r.Timeout > 0 {
				limit = time.After(r.Timeout)
			}
		case <-limit:
			r.fail(0, &Failure{Rank: -1, Code: exitUnknown, Cause: fmt.Sprint("the job was still running after ", r.Timeout)})
		case signal, open := <-signals:
			if !open {
				signals = nil
			} else {
				r.forward(signal)
			}
		}
	}
}

var harmless = []syscall.Signal{syscall.SIGCONT, syscall.SIGTSTP, syscall.SIGSTOP, syscall.SIGWINCH, syscall.SIGURG, syscall.SIGCHLD}

func (r *run) forward(signal syscall.Signal) {
	select {
	case <-r.started:
		for _, n := range r.nodes {
			n.later(func() { n.far.Signal(signal) })
		}
	default:
		if !slices.Contains(harmless, signal) {
			r.fail(0, &Failure{Rank: -1, Code: 128 + int(signal), Cause: fmt.Sprintf("a signal (%v) came before the ranks had started", signal)})
		}
	}
}

// begin lets the ranks start.
func (r *run) begin() {
	for rank := range r.outputs {
		var stdout, stderr io.Writer
		if r.Output != nil {
			stdout, stderr = r.Output(rank)
		}
		r.outputs[rank] = &[2]io.Writer{r.flow.Writer(cmp.Or(stdout, io.Discard)), r.flow.Writer(cmp.Or(stderr, io.Discard))}
	}
	close(r.started)
}
