package fleet

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/tree"
)

var errMoved = errors.New("it was given another address")

// A node is one of the configuration's, up or not.
type node struct {
	fleet  *Fleet
	name   string
	ctx    context.Context
	remove context.CancelCauseFunc
	nudged chan struct{}

	mu     sync.Mutex
	now    nodeState
	resume func() // set while no goroutine speaks for it
}

type nodeState struct {
	served    served
	described *config.Node
	hold      *tree.Hold // nil while it is away
	// latest is the last try at updating it, and asked what apply wants that to be.
	latest Result
	tried  attempt
	asked  attempt
	// changed is closed when any of this has.
	changed chan struct{}
}

// An attempt is told apart by its configuration's number, and by when it began.
type attempt struct {
	number int
	began  time.Time
}

func (a attempt) covers(other attempt) bool {
	return a.number >= other.number && !a.began.Before(other.began)
}

func (s nodeState) isAsked() bool { return !s.tried.covers(s.asked) }

func newNode(ctx context.Context, f *Fleet, name string) *node {
	n := &node{fleet: f, name: name, nudged: make(chan struct{}, 1), now: nodeState{changed: make(chan struct{})}}
	n.ctx, n.remove = context.WithCancelCause(ctx)
	context.AfterFunc(n.ctx, n.nudge)
	return n
}

func (n *node) nudge() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.resume == nil {
		signal(n.nudged)
		return
	}
	go n.resume()
	n.resume = nil
}

// rest has the next nudge run resume. The caller's goroutine must then end.
func (n *node) rest(resume func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	select {
	case <-n.nudged:
		go resume()
	default:
		n.resume = resume
	}
}

func (n *node) state() nodeState {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.now
}

func (n *node) change(edit func(*nodeState)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	edit(&n.now)
	close(n.now.changed)
	n.now.changed = make(chan struct{})
}

func (n *node) describe(s served, described *config.Node) {
	n.change(func(now *nodeState) { now.served, now.described = s, described })
	n.nudge()
}

func (n *node) conclude(tried attempt, result Result) {
	result.Node = n.name
	n.change(func(now *nodeState) { now.tried, now.latest = tried, result })
}

func (n *node) setHold(hold *tree.Hold, logins int) {
	n.change(func(now *nodeState) { now.hold = hold })
	if n.fleet.Counted != nil {
		n.fleet.Counted(logins)
	}
}

// keep logs in whenever it can, until the node is removed.
func (n *node) keep(again bool) {
	hold, atLogin := n.seek(again)
	if hold == nil {
		n.fleet.keeping.Done()
		return
	}
	n.setHold(hold, 1)
	context.AfterFunc(hold.Context(), n.nudge)
	u := &updater{node: n, hold: hold, address: atLogin.Address}
	u.attend()
}

// attend looks after a node at each nudge, for as long as its login lasts.
func (u *updater) attend() {
	cause := u.look()
	if cause == nil {
		u.rest(u.attend)
		return
	}
	u.fleet.Board.Update(u.name, func(r *board.Record) {
		if r.Stale, r.Reboot = "", nil; r.Stage == board.Ready { // or else it is booting again
			r.Stage, r.Trouble = board.Lost, cause.Error()
		}
	})
	u.setHold(nil, -1)
	u.hold.Release()
	go u.keep(true)
}

// look returns why the login is to end, if it is.
func (u *updater) look() error {
	ended := func() error { return cmp.Or(context.Cause(u.ctx), context.Cause(u.hold.Context())) }
	if cause := ended(); cause != nil {
		return cause
	}
	state := u.state()
	// A node that the head has booted keeps its address until the next boot.
	if !u.booted && state.described.Address != u.address {
		return errMoved
	}
	if err := u.update(state); err != nil {
		return cmp.Or(ended(), err)
	}
	return nil
}
