package mpi

import (
	"context"
	"errors"
	"sync"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/ranks"
	"github.com/huddle-hpc/huddle/internal/tree"
)

var errUnconfirmed = errors.New("it did not confirm that its ranks ended")

// A node follows one node's share of a run. It is the ranks.Watcher.
type node struct {
	run   *run
	name  string
	ranks []int
	far   *ranks.Node

	sending sync.Mutex
	sent    chan struct{} // closed when all that was put off has been sent

	// run.mu guards the rest.
	answered, reported, fencing bool
	readiness                   ranks.Readiness
	unreached                   error
}

func (n *node) attend(ctx context.Context, index int, contact tree.Contact) service.Outcome {
	r, stream := n.run, contact.Stream
	begun := make(chan struct{})
	n.sent = begun
	err := n.prepare(ctx, index, contact)
	if err == nil {
		n.far.Start()
	}
	if close(begun); err != nil {
		return service.Outcome{Err: err}
	}
	if n.ranks[0] == 0 {
		go n.far.Feed(r.flow, r.Stdin)
	}

	ended := make(chan struct{})
	defer close(ended)
	defer context.AfterFunc(ctx, func() {
		r.stop(context.Cause(ctx)) // the cluster may have been closed
		n.later(n.far.Stop)
		if !r.flow.AwaitStop(ended) {
			stream.Close(errUnconfirmed)
		}
	})()
	return service.Outcome{Started: true, Err: n.far.Watch(n.ranks, n)}
}

// prepare returns nil once the ranks are to start.
func (n *node) prepare(ctx context.Context, index int, contact tree.Contact) error {
	r, stream := n.run, contact.Stream
	defer context.AfterFunc(ctx, func() { stream.Close(context.Cause(ctx)) })()
	far, readiness, err := ranks.Prepare(stream, r.plan, index)
	if err != nil {
		return err
	}
	n.far = far
	if r.answer(n, readiness, contact.Target.Patience()); readiness.Refusal != "" {
		return errors.New(readiness.Refusal)
	}
	select {
	case <-r.started:
	case <-stream.Context().Done():
	}
	return context.Cause(stream.Context())
}

// later sends in order, and lets no slow node hold up the caller.
func (n *node) later(send func()) {
	n.sending.Lock()
	defer n.sending.Unlock()
	before, sent := n.sent, make(chan struct{})
	n.sent = sent
	go func() {
		defer close(sent)
		<-before
		send()
	}()
}

// ended is called once, whether or not the node was reached.
func (n *node) ended(result cluster.Result) {
	if !result.Started && n.run.absent(n, result.Err) {
		return
	}
	n.run.left(n, result.Err)
	for _, rank := range n.ranks {
		n.Done(rank)
	}
}

func (n *node) Started(pids []int) {
	r := n.run
	r.mu.Lock()
	defer r.mu.Unlock()
	if n.reported || r.Started == nil {
		return
	}
	if n.reported = true; r.pids == nil {
		r.pids = make([]Process, len(r.Ranks))
	}
	for place, rank := range n.ranks {
		r.pids[rank] = Process{n.name, pids[place]}
	}
	if r.reported++; r.reported == len(r.nodes) {
		go r.Started(r.pids)
	}
}

func (n *node) Output(rank int, stderr bool, data []byte) {
	to := n.run.outputs[rank][0]
	if stderr {
		to = n.run.outputs[rank][1]
	}
	_, _ = to.Write(data) // a flow's writer never fails
}

func (n *node) Done(rank int) {
	if r := n.run; r.outputs[rank] != nil && r.Done != nil {
		r.outputs[rank] = nil
		r.Done(rank)
	}
}
