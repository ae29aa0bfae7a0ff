package farm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/tasks"
	"github.com/huddle-hpc/huddle/internal/spool"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// An attempt is a task in a slot.
type attempt struct {
	Task
	began  time.Time
	output [2]*spool.Buffer
	unheld error // why some output was dropped
}

func (a *attempt) release() {
	a.output[0].Reset()
	a.output[1].Reset()
}

// A node has one goroutine that fills its slots, and one that empties them.
type node struct {
	*Farm
	name   string
	stream *link.Stream
	client *tasks.Client
	slots  []atomic.Pointer[attempt]
	free   chan int
	usable int
}

// employ keeps a node busy until ctx ends or the node is of no more use.
func (f *Farm) employ(ctx context.Context, contact tree.Contact, client *tasks.Client, name string, listedSlots int) {
	if client.NoFolder {
		f.notify(Notice{Node: name, Text: "there is no " + f.job.Folder + ", so tasks run in the home folder"})
	}
	count := min(cmp.Or(f.job.Slots, listedSlots, client.Cores), MaxSlots)
	n := &node{f, name, contact.Stream, client, make([]atomic.Pointer[attempt], count), make(chan int, count), count}
	for slot := range count {
		n.free <- slot
	}
	f.meter.addSlots(count)

	working, leave := context.WithCancel(ctx)
	var filling sync.WaitGroup
	filling.Go(func() { n.fill(working) })
	err := n.empty(ctx)
	n.stream.Close(nil)
	leave()
	f.queue.wake()
	filling.Wait()
	f.meter.addSlots(-n.usable)
	n.settle(ctx, err, contact.Target.Silence)
}

func (n *node) fill(ctx context.Context) {
	defer n.stopAll()
	for {
		select {
		case <-ctx.Done():
			return
		case slot := <-n.free:
			task, ok := n.queue.take(ctx)
			if !ok {
				return
			}
			a := &attempt{Task: task, began: n.meter.begin(), output: n.newOutput()}
			n.slots[slot].Store(a)
			if n.client.Start(slot, n.job.Template.command(task)) != nil {
				if n.slots[slot].Swap(nil) != nil {
					n.putBack(a)
				}
				return
			}
		}
	}
}

func (n *node) stopAll() {
	for slot := range n.slots {
		if n.slots[slot].Load() != nil {
			time.AfterFunc(service.StopPatience, func() { n.stream.Close(link.ErrClosed) })
			n.client.StopAll()
			return
		}
	}
	n.stream.Close(nil)
}

// empty takes in output and outcomes, and returns why it can no longer.
func (n *node) empty(ctx context.Context) error {
	for {
		event, err := n.client.Next()
		if err != nil {
			return err
		}
		var a *attempt
		if event.Slot < len(n.slots) {
			a = n.slots[event.Slot].Load()
		}
		switch {
		case a == nil, event.Outcome != nil && n.slots[event.Slot].Swap(nil) == nil:
			return fmt.Errorf("%w: slot %d has no task", link.ErrProtocol, event.Slot)
		case event.Outcome == nil:
			n.hold(a, event)
		case event.Outcome.Started:
			n.finish(a, a.judge(ctx, *event.Outcome))
			n.free <- event.Slot
		default:
			n.putBack(a)
			if ctx.Err() == nil && !n.retireSlot(event.Outcome.Err) {
				return fmt.Errorf("%w: %w", errNoSlot, event.Outcome.Err)
			}
		}
	}
}

var errNoSlot = errors.New("it cannot start tasks")

// retireSlot keeps a node that is short of something from refusing the same task for ever.
func (n *node) retireSlot(cause error) (anyLeft bool) {
	n.meter.addSlots(-1)
	if n.usable--; n.usable > 0 && n.usable == len(n.slots)-1 {
		n.notify(Notice{Node: n.name, Text: "using fewer slots, since a task could not start: " + cause.Error()})
	}
	return n.usable > 0
}

func (n *node) hold(a *attempt, event tasks.Event) {
	for i, data := range [][]byte{event.Stdout, event.Stderr} {
		if a.unheld != nil {
			return
		}
		if _, err := a.output[i].Write(data); err != nil {
			a.unheld = fmt.Errorf("output: %w", err)
			n.client.Stop(event.Slot)
		}
	}
}

func (a *attempt) judge(ctx context.Context, outcome service.Outcome) cluster.Result {
	r := cluster.Result{State: cluster.Failed, Exit: -1, Err: cmp.Or(a.unheld, outcome.Err)}
	switch {
	case errors.Is(r.Err, service.ErrTimeout):
		r.State = cluster.Timeout
	case errors.Is(r.Err, tasks.ErrStopped) && ctx.Err() != nil:
		r.State = cluster.Cancelled
	case r.Err != nil:
	case outcome.Exit.Signal != "":
		r.Signal = outcome.Exit.Signal
	case outcome.Exit.Code == 0:
		r.State, r.Exit = cluster.OK, 0
	default:
		r.Exit = outcome.Exit.Code
	}
	return r
}

func (n *node) finish(a *attempt, r cluster.Result) {
	defer a.release()
	r.Node, r.Started, r.Duration = n.name, true, n.meter.end(a.began, true)
	n.conclude(Result{a.Task, r, a.output})
}

func (n *node) putBack(a *attempt) {
	n.meter.end(a.began, false)
	n.queue.giveBack(a.Task)
}

// settle accounts for the tasks that a node still had when it was last heard.
func (n *node) settle(ctx context.Context, cause error, silence time.Duration) {
	stopping, r := ctx.Err() != nil, cluster.Result{Node: n.name, State: cluster.Lost, Started: true, Exit: -1, Err: cause}
	switch {
	case stopping:
		r.State, r.Err = cluster.Cancelled, errors.New("the node did not confirm that the task ended")
	case errors.Is(cause, errNoSlot):
		n.notify(Notice{n.name, cluster.Failed, cause.Error()})
	default:
		n.notify(Notice{n.name, cluster.Lost, cause.Error()})
	}
	var retries []*attempt
	for slot := range n.slots {
		switch a := n.slots[slot].Load(); {
		case a == nil:
		case stopping && errors.Is(cause, tasks.ErrAllStopped):
			n.putBack(a)
		case !stopping && n.job.Retry && a.attempts+1 < maxAttempts:
			a.attempts, a.lost = a.attempts+1, &r
			a.release()
			retries = append(retries, a)
		default:
			n.finish(a, r)
		}
	}
	if retries == nil {
		return
	}
	// A node that was cut off notices at about the same time, and ends its tasks.
	// Until then they may be writing what their successors will.
	select {
	case <-ctx.Done():
	case <-time.After(silence/3 + time.Second):
	}
	for _, a := range retries {
		n.putBack(a)
	}
}
