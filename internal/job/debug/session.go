package debug

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/job/mpi"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/gdb"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// closeLimit is how long Close waits to hear that the gdbs have ended.
const closeLimit = 8 * time.Second

// A Session is a job under the debugger. It must be closed.
type Session struct {
	options Options
	ranks   []*rank // in order, and fixed once the session has begun

	ctx    context.Context // of the nodes' streams and a launched job
	cancel context.CancelFunc
	work   sync.WaitGroup
	owned  bool

	mu          sync.Mutex // also guards the ranks
	changed     chan struct{}
	nodes       map[string]*node
	breakpoints int   // the highest number on any rank
	traps       []int // the numbers of those that Trap set
	jobRuns     bool
	failure     error
}

type node struct {
	gdb.Client
	ranks map[int]*rank
	lost  string
}

// Launch starts a job, and returns with its ranks stopped at main. Its errors are those of
// [mpi.Run], and a [*cluster.Error] for nodes that are unreachable or lack gdb.
func Launch(ctx context.Context, c *cluster.Cluster, job mpi.Job, options Options) (*Session, error) {
	var nodes []string
	for _, r := range job.Ranks {
		nodes = append(nodes, r.Node)
	}
	return begin(ctx, c, nodes, options, func(s *Session) (processes []Process, err error) {
		started, ended := make(chan []mpi.Process, 1), make(chan error, 1)
		job.Hold, job.Started = true, func(all []mpi.Process) { started <- all }
		s.owned, s.jobRuns = true, true
		s.work.Go(func() {
			err := mpi.Run(s.ctx, c, job)
			s.update(func() { s.jobRuns, s.failure = false, err })
			ended <- err
		})
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case err := <-ended:
			return nil, cmp.Or(err, errors.New("the job ended before gdb could attach"))
		case all := <-started:
			for i, p := range all {
				processes = append(processes, Process{i, p.Node, p.PID, path.Base(job.Programs[job.Ranks[i].Program].Args[0])})
			}
			return processes, nil
		}
	})
}

// Attach stops processes that are running. One that cannot be attached to is [Lost].
func Attach(ctx context.Context, c *cluster.Cluster, processes []Process, options Options) (*Session, error) {
	var nodes []string
	for _, p := range processes {
		nodes = append(nodes, p.Node)
	}
	return begin(ctx, c, nodes, options, func(*Session) ([]Process, error) { return processes, nil })
}

func begin(ctx context.Context, c *cluster.Cluster, nodes []string, options Options, find func(*Session) ([]Process, error)) (_ *Session, err error) {
	s := &Session{options: options, changed: make(chan struct{}), nodes: map[string]*node{}}
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if err := s.reach(ctx, c, slices.Compact(slices.Sorted(slices.Values(nodes)))); err != nil {
		return nil, err
	}
	processes, err := find(s)
	if err != nil {
		return nil, err
	}
	s.update(func() {
		for _, p := range slices.SortedFunc(slices.Values(processes), func(a, b Process) int { return a.Rank - b.Rank }) {
			r := &rank{Process: p, session: s, node: s.nodes[p.Node], state: Running, busy: true, gone: make(chan struct{}), stopped: make(chan struct{}, 1)}
			s.ranks, r.node.ranks[p.Rank] = append(s.ranks, r), r
			if r.node.lost != "" {
				r.lose(r.node.lost)
			}
			go r.carry(r.attach)
		}
	})
	if !s.until(ctx, func() bool { return !slices.ContainsFunc(s.ranks, (*rank).active) }) {
		return nil, context.Cause(ctx)
	}
	return s, nil
}

// reach opens the service on all nodes, and goes on listening to them.
func (s *Session) reach(ctx context.Context, c *cluster.Cluster, names []string) error {
	failed := map[string]cluster.Result{}
	var closed error
	work := cluster.Work{
		Service: gdb.Name,
		On: func(ctx context.Context, i int, contact tree.Contact, _ *cluster.Result) service.Outcome {
			defer context.AfterFunc(ctx, func() { contact.Stream.Close(context.Cause(ctx)) })()
			client, err := gdb.Open(contact.Stream, cmp.Or(s.options.GDB, "gdb"))
			if err == nil {
				err = s.listen(names[i], &node{Client: client, ranks: map[int]*rank{}})
			}
			return service.Outcome{Started: true, Err: err}
		},
		Done: func(result cluster.Result) { s.update(func() { failed[result.Node] = result }) },
	}
	s.work.Go(func() {
		if results, err := c.DoOn(s.ctx, names, work); results == nil {
			s.update(func() { closed = err })
		}
	})
	var results []cluster.Result
	var err error
	if !s.until(ctx, func() bool {
		results, err = slices.Collect(maps.Values(failed)), closed
		return err != nil || !slices.ContainsFunc(names, func(name string) bool { return s.nodes[name] == nil && failed[name].Node == "" })
	}) {
		return context.Cause(ctx)
	}
	if results != nil {
		slices.SortFunc(results, func(a, b cluster.Result) int { return cmp.Compare(a.Node, b.Node) })
		return &cluster.Error{Results: results}
	}
	return err
}

func (s *Session) listen(name string, n *node) error {
	s.update(func() { s.nodes[name] = n })
	err := n.Listen(func(number int, text string, ended bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		switch r := n.ranks[number]; {
		case r == nil:
		case ended:
			r.outlive(text)
		default:
			r.hear(text)
		}
	})
	s.update(func() {
		n.lost = name + ": " + err.Error()
		for _, r := range n.ranks {
			r.lose(n.lost)
		}
	})
	return err
}

// Failure returns why a launched job ended, if it has and that was a failure.
func (s *Session) Failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failure
}

// Verdict waits for a launched job to end, and returns its failure, or else the cause of ctx.
func (s *Session) Verdict(ctx context.Context) error {
	if !s.until(ctx, func() bool { return !s.jobRuns }) {
		return context.Cause(ctx)
	}
	return s.Failure()
}

// Processes lists the ranks in order.
func (s *Session) Processes() (all []Process) {
	for _, r := range s.ranks {
		all = append(all, r.Process)
	}
	return all
}

// Close ends the gdbs. It kills a job that was launched, and lets any other run on.
func (s *Session) Close() {
	if !s.owned {
		ctx, cancel := context.WithTimeout(s.ctx, closeLimit)
		defer cancel()
		s.release(ctx, s.ranks)
	}
	s.cancel()
	s.work.Wait()
}

func (s *Session) release(ctx context.Context, ranks []*rank) {
	s.update(func() {
		for _, r := range ranks {
			r.leaving = true
			go r.order(gdb.Release)
		}
	})
	s.until(ctx, func() bool { return !slices.ContainsFunc(ranks, func(r *rank) bool { return !r.state.Over() }) })
}

// Changed returns a channel that is closed at the next change of a state or of the news.
func (s *Session) Changed() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.changed
}

func (s *Session) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.announce()
}

func (s *Session) announce() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// until waits for a condition, which runs under the lock. It is false if ctx ends first.
func (s *Session) until(ctx context.Context, condition func() bool) bool {
	for {
		s.mu.Lock()
		holds, changed := condition(), s.changed
		s.mu.Unlock()
		if holds {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}
