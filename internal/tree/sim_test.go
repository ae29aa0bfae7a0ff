package tree_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// A world is a set of simulated machines that run the real agent over pipes. Each
// has one core; a login takes cost of its parent's core, and latency in all.
type world struct {
	cost, latency time.Duration
	files         int
	hosts         map[string]*host
	names         []string
	// reachable tells whether a login can work. If not, it waits out its time.
	reachable func(from, to string) bool
}

type host struct {
	world *world
	name  string
	jobs  atomic.Int32 // started here

	mu         sync.Mutex
	busyUntil  time.Time
	off        bool
	pipes      []io.Closer
	open, peak int // logins from here
}

const root = "root"

func newWorld(nodes int, others ...string) *world {
	w := &world{cost: 20 * time.Millisecond, latency: 200 * time.Millisecond, files: 10_000, hosts: map[string]*host{}}
	w.reachable = func(string, string) bool { return true }
	for i := range nodes {
		w.names = append(w.names, fmt.Sprint("n", i+1))
	}
	for _, name := range append(append(others, root), w.names...) {
		w.hosts[name] = &host{world: w, name: name}
	}
	return w
}

// tree makes a tree of all hosts. shape may change each member.
func (w *world) tree(t *testing.T, config tree.Config, shape func(*tree.Member)) *tree.Tree {
	t.Helper()
	for name := range w.hosts {
		m := tree.Member{Name: name, Target: connect.Target{Host: name}}
		if shape != nil {
			shape(&m)
		}
		config.Members = append(config.Members, m)
	}
	config.Connector, config.Machine = w.hosts[root], w.hosts[root].machine()
	made, err := tree.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(made.Close)
	return made
}

func (h *host) machine() tree.Machine {
	return tree.Machine{Cores: 1, Files: h.world.files, Idle: func() bool {
		h.mu.Lock()
		defer h.mu.Unlock()
		return !h.busyUntil.After(time.Now())
	}}
}

func (h *host) crash() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.off = true
	for _, pipe := range h.pipes {
		pipe.Close()
	}
}

func (h *host) isOff() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.off
}

func (h *host) count(change int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.open += change
	h.peak = max(h.peak, h.open)
}

func (h *host) mostLogins() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.peak
}

func (h *host) Login(ctx context.Context, target connect.Target) (connect.Login, error) {
	w, to := h.world, h.world.hosts[target.Host]
	h.mu.Lock()
	queued := max(0, time.Until(h.busyUntil))
	h.busyUntil = time.Now().Add(queued + w.cost)
	h.mu.Unlock()
	wait, err := queued+w.latency, error(nil)
	if to.isOff() || !w.reachable(h.name, to.name) {
		wait, err = connect.DefaultTimeout, errors.New("no answer")
	}
	h.count(+1)
	select {
	case <-time.After(wait):
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		h.count(-1)
		return nil, err
	}
	return &login{from: h, to: to}, nil
}

func (h *host) Delegate(target connect.Target) (connect.Ticket, connect.Asker, error) {
	data, err := json.Marshal(target)
	return connect.Ticket{Kind: "sim", Data: data}, nil, err
}

func (h *host) redeem(ctx context.Context, ticket connect.Ticket, _ connect.Asker) (connect.Login, error) {
	var target connect.Target
	if err := json.Unmarshal(ticket.Data, &target); err != nil {
		return nil, err
	}
	return h.Login(ctx, target)
}

// work waits as long as it is told to, and answers with the host's name.
func (h *host) work(stream *link.Stream) error {
	var length time.Duration
	if err := stream.RecvJSON(0, &length); err != nil {
		return err
	}
	h.jobs.Add(1)
	select {
	case <-time.After(length):
	case <-stream.Context().Done():
	}
	return stream.SendJSON(0, h.name)
}

// A login is also the agent's process.
type login struct {
	connect.Login // Start is never called, since the agent is preinstalled
	from, to      *host
	in            *io.PipeWriter
	out           *io.PipeReader
	closed        sync.Once
}

func (l *login) StartAgent(context.Context) (connect.Process, error) {
	agentIn, in := io.Pipe()
	out, agentOut := io.Pipe()
	l.in, l.out = in, out
	l.to.mu.Lock()
	defer l.to.mu.Unlock()
	if l.to.off {
		return nil, errors.New("connection reset")
	}
	l.to.pipes = append(l.to.pipes, agentIn, agentOut)
	agent := tree.Agent{
		Services:  map[string]tree.Service{"work": l.to.work},
		Redeemers: map[string]connect.Redeemer{"sim": l.to.redeem},
		Machine:   l.to.machine(),
	}
	go func() { agentOut.CloseWithError(agent.Serve(context.Background(), agentIn, agentOut)) }()
	return l, nil
}

func (l *login) Files() int                  { return 1 }
func (l *login) Stdin() io.WriteCloser       { return l.in }
func (l *login) Stdout() io.Reader           { return l.out }
func (l *login) Stderr() io.Reader           { return strings.NewReader("") }
func (l *login) Wait() (connect.Exit, error) { return connect.Exit{}, errors.ErrUnsupported }

func (l *login) Close() {
	l.closed.Do(func() {
		l.in.Close()
		l.out.Close()
		l.from.count(-1)
	})
}

type outcome struct {
	calls     int
	reachedAt time.Duration
	via       []string
	unreached error
	lost      error
}

// visit has each node work for a while.
func visit(ctx context.Context, on *tree.Tree, names []string, limit int, length time.Duration) []outcome {
	began, outcomes := time.Now(), make([]outcome, len(names))
	on.Visit(ctx, tree.Tour{Nodes: names, Service: "work", Limit: limit}, func(i int, contact tree.Contact, err error) {
		o := &outcomes[i]
		o.calls++
		if o.reachedAt, o.via, o.unreached = time.Since(began), contact.Via, err; err != nil {
			return
		}
		defer context.AfterFunc(ctx, func() { contact.Stream.Close(ctx.Err()) })()
		var answer string
		if o.lost = contact.Stream.SendJSON(0, length); o.lost == nil {
			o.lost = contact.Stream.RecvJSON(0, &answer)
		}
		if o.lost == nil && answer != names[i] {
			panic(answer + " answered for " + names[i])
		}
	})
	return outcomes
}

func expectAllDone(t *testing.T, outcomes []outcome) {
	t.Helper()
	for i, o := range outcomes {
		if o.calls != 1 || o.unreached != nil || o.lost != nil {
			t.Fatalf("node %d: %+v", i, o)
		}
	}
}
