// Package farm runs a list of independent tasks on the free slots of a cluster.
//
// A node is given the next task when one of its slots is free, and never sooner, so a
// slow node holds back nothing. A task that certainly did not start goes to another slot.
// One that may have runs again only with Retry. Output is held until its task ends.
package farm

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/tasks"
	"github.com/huddle-hpc/huddle/internal/spool"
	"github.com/huddle-hpc/huddle/internal/tree"
)

const (
	// MaxSlots is the most tasks that a node runs at once.
	MaxSlots = tasks.MaxSlots
	// maxAttempts keeps a task that brings its node down from doing so to all.
	maxAttempts = 3
)

// ErrStopped is the cause of a task that was cancelled, and is known to have ended.
var ErrStopped = tasks.ErrStopped

// errFinished lets the nodes go when no task is left.
var errFinished = errors.New("all tasks have ended")

// A Job says what to run. Its functions must be set, and are called one at a time.
type Job struct {
	List     List
	Template Template
	// Environment and Folder are the user's, and are passed on as they are to ranks.
	Environment []string
	Folder      string
	// FolderRequired leaves out the nodes that lack Folder.
	FolderRequired bool
	// Slots is for every node. If it is zero a node has those that the cluster lists, or else its cores.
	Slots int
	// Fanout is the most nodes in use at once. Zero means all.
	Fanout  int
	Timeout time.Duration // of each task; zero for none
	// Retry runs the tasks of a lost node again.
	Retry bool
	// Log, if set, skips the tasks that it knows to have succeeded, and records the others.
	Log *Log

	// Done is called for each task that ends. If it fails the farm stops, and the task is not logged.
	Done func(Result) error
	// Notice is told of what happens to a node.
	Notice func(Notice)
}

// A Result is how a task ended. Of cluster.Result, it has what concerns a command but its output.
type Result struct {
	Task
	cluster.Result
	// Output is stdout and stderr, until Done returns.
	Output [2]*spool.Buffer
}

// Seconds is the duration, to a microsecond.
func (r Result) Seconds() float64 { return float64(r.Duration.Microseconds()) / 1e6 }

// A Notice is about a node. State is empty if the node works on.
type Notice struct {
	Node  string
	State cluster.State
	Text  string
}

// A Farm is a job that can be run once, and watched meanwhile.
type Farm struct {
	job   Job
	queue *queue
	meter meter
	store spool.Store
	stop  context.CancelCauseFunc

	reporting sync.Mutex
	broken    error // Done or the log failed
}

// New returns a farm.
func New(job Job) *Farm {
	f := &Farm{job: job}
	f.queue = newQueue(func() { f.stop(errFinished) })
	return f
}

// Run returns when all tasks have ended, no node is left, or ctx ends. How the tasks did is
// in Progress. The error is about the list, the log or Done. After a bad line, the tasks
// before it run unless the list is Complete. A Read that is blocked is left behind.
func (f *Farm) Run(caller context.Context, c *cluster.Cluster) error {
	ctx, stop := context.WithCancelCause(caller)
	f.stop = stop
	defer stop(nil)
	defer f.store.Close()
	context.AfterFunc(ctx, f.queue.wake)

	badList := make(chan error, 1)
	go func() {
		if err := f.read(ctx); err != nil {
			badList <- err
		}
		if ctx.Err() == nil {
			f.queue.endList()
		}
	}()
	if f.job.List.Complete {
		select {
		case <-f.queue.ready:
		case <-ctx.Done():
		}
	}
	if ctx.Err() == nil && (len(badList) == 0 || !f.job.List.Complete) {
		f.work(caller, ctx, c)
	}
	select {
	case err := <-badList:
		return errors.Join(f.broken, err)
	default:
		return f.broken
	}
}

func (f *Farm) read(ctx context.Context) error {
	for task, err := range f.job.List.tasks(f.job.Template) {
		switch {
		case err != nil:
			return err
		case ctx.Err() != nil:
			return nil
		case f.job.Log != nil && f.job.Log.recall(f.job.Template, &task):
			f.meter.skip()
		default:
			f.queue.add(ctx, task)
		}
	}
	return nil
}

// work gives out tasks until working ends. Logins may go on a little longer.
func (f *Farm) work(caller, working context.Context, c *cluster.Cluster) {
	slots, roll := c.Slots(), newRoll(c.Nodes(), f.job.Fanout)
	visiting, leave := context.WithCancelCause(caller)
	defer leave(nil)
	defer context.AfterFunc(working, func() {
		if errors.Is(context.Cause(working), errFinished) {
			for _, node := range roll.call(visiting) {
				f.notify(Notice{Node: node, Text: "not used: no answer by the time the last task ended"})
			}
		}
		leave(context.Cause(working))
	})()
	// What became of the nodes is told as it happens.
	_, _ = c.Do(visiting, cluster.Work{
		Service: tasks.Name, Fanout: f.job.Fanout,
		On: func(ctx context.Context, rank int, contact tree.Contact, result *cluster.Result) service.Outcome {
			client, err := tasks.Open(ctx, contact.Stream, tasks.Setup{
				Environment: f.job.Environment, Folder: []byte(f.job.Folder), Required: f.job.FolderRequired, Timeout: f.job.Timeout,
				Variables: []string{"HUDDLE_NODE=" + result.Node, fmt.Sprint("HUDDLE_RANK=", rank), fmt.Sprint("HUDDLE_COUNT=", len(slots))},
			})
			if err != nil {
				return service.Outcome{Err: err}
			}
			roll.answer(result.Node)
			if working.Err() == nil {
				f.employ(working, contact, client, result.Node, slots[rank])
			}
			return service.Outcome{Started: true}
		},
		Done: func(r cluster.Result) {
			if r.State == cluster.Unreachable {
				f.notify(Notice{r.Node, r.State, r.Cause()})
			}
			if working.Err() == nil {
				roll.askNext()
			}
			roll.answer(r.Node)
		},
		// Else a stand-in would be asked for each node that is let go.
		Linger: func(ctx context.Context, _ int) {
			if working.Err() != nil {
				<-ctx.Done()
			}
		},
	})
	// A task whose retry never came is as lost as it was.
	for _, task := range f.queue.takeRetries() {
		f.conclude(Result{task, *task.lost, f.newOutput()})
	}
}

func (f *Farm) notify(notice Notice) {
	f.reporting.Lock()
	defer f.reporting.Unlock()
	f.job.Notice(notice)
}

// conclude logs a task only once its output is out, so that resuming never loses any.
func (f *Farm) conclude(r Result) {
	defer f.queue.end()
	f.reporting.Lock()
	defer f.reporting.Unlock()
	err := f.job.Done(r)
	if err == nil && f.job.Log != nil {
		err = f.job.Log.record(f.job.Template, r)
	}
	if err != nil && f.broken == nil {
		f.broken = err
		f.stop(err)
	}
	f.meter.count(r)
}

func (f *Farm) newOutput() [2]*spool.Buffer {
	return [2]*spool.Buffer{f.store.NewBuffer(), f.store.NewBuffer()}
}
