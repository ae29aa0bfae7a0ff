package standing

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/hosts/roster"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// A lost node is tried again after an eighth of the time that it has been down, within these limits.
const shortestPause, longestPause = time.Second, 2 * time.Minute

// A node is one member of the standing tree, up or not.
type node struct {
	place

	ctx      context.Context // its end ends the work there, also on logins that were replaced
	takeDown context.CancelCauseFunc
	letGo    context.CancelFunc // logs out once the work there has ended

	tried  chan struct{} // closed after the first login, good or bad
	missed chan struct{} // a command wanted it while it was down

	mu    sync.Mutex
	hold  *tree.Hold // nil while it is down
	login wish       // describes it
	err   error      // why there is none
	since time.Time
	heir  *place // of the last "up" that found it standing, whose keys are newer
	ended bool
}

// A place is a node's part in a branch.
type place struct {
	branch *branch
	member tree.Member
}

func (p place) logIn(ctx context.Context) (wish, *tree.Hold, error) {
	login, err := p.branch.wish(ctx, p.member.Name)
	if err != nil {
		return login, nil, err
	}
	hold, err := p.branch.tree.Hold(ctx, p.member.Name)
	return login, hold, err
}

// add puts a node in the tree, and makes its first login if hold is nil. One that it
// replaces is kept until its work ends. It needs d.mu.
func (d *daemon) add(p place, login wish, hold *tree.Hold) {
	n := &node{place: p, since: time.Now(), tried: make(chan struct{}), missed: make(chan struct{}, 1)}
	if before := d.nodes[roster.NameOf(p.member)]; before != nil {
		before.letGo()
		n.ctx, n.takeDown = before.ctx, before.takeDown
	} else {
		n.ctx, n.takeDown = context.WithCancelCause(d.ctx)
	}
	d.nodes[roster.NameOf(p.member)] = n
	kept, letGo := context.WithCancel(n.ctx)
	n.letGo = letGo
	p.branch.users.Go(func() {
		defer n.bequeath(nil)
		var err error
		if hold == nil {
			login, hold, err = p.logIn(kept)
		}
		n.set(login, hold, err)
		close(n.tried)
		d.keep(kept, n)
	})
}

// keep logs in again whenever the node is lost.
func (d *daemon) keep(ctx context.Context, n *node) {
	for {
		if hold, _, err := n.state(); hold != nil {
			select {
			case <-hold.Context().Done():
			case <-ctx.Done():
			}
			n.set(wish{}, nil, cmp.Or(context.Cause(ctx), context.Cause(hold.Context())))
			hold.Release()
		} else if connect.IsWrongSecret(err) {
			<-ctx.Done() // more tries could lock the account
		}
		began := time.Now()
		if !n.pause(ctx) {
			return
		}
		d.retry(ctx, n, time.Since(began))
	}
}

func (d *daemon) retry(ctx context.Context, n *node, paused time.Duration) {
	n.mu.Lock()
	places := n.places()
	for _, p := range places {
		p.branch.users.Add(1) // the heir may be replaced meanwhile
		defer p.branch.users.Done()
	}
	n.mu.Unlock()
	for _, p := range places {
		p.branch.retryGateways(paused / 2)
		login, hold, err := p.logIn(ctx)
		if err == nil && p.branch != n.branch {
			d.succeed(ctx, p, login, hold)
			return
		}
		if n.set(login, hold, err); err == nil || connect.IsWrongSecret(err) {
			return
		}
	}
}

// succeed gives a node to its heir, unless ctx has ended because it left or was replaced.
func (d *daemon) succeed(ctx context.Context, heir place, login wish, hold *tree.Hold) {
	d.update(func() {
		if ctx.Err() != nil {
			hold.Release()
			return
		}
		d.add(heir, login, hold)
		go func() { _ = d.publish() }() // the roster before has the node too
	})
}

// places lists the ways to log in again, best first: the heir may lack a password that
// the node's own branch was told. It needs n.mu.
func (n *node) places() []place {
	switch {
	case n.heir == nil:
		return []place{n.place}
	case n.branch.plan.Sudo && !n.heir.branch.plan.Sudo:
		return []place{n.place, *n.heir}
	}
	return []place{*n.heir, n.place}
}

// bequeath names the heir, whose branch must be open. nil is for when the node has ended.
func (n *node) bequeath(heir *place) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ended {
		return
	}
	if n.ended = heir == nil; heir != nil {
		heir.branch.users.Add(1)
	}
	if n.heir != nil {
		n.heir.branch.users.Done()
	}
	n.heir = heir
}

// pause waits until the next try is due, and reports false if ctx ends first.
func (n *node) pause(ctx context.Context) bool {
	_, since, _ := n.state()
	length := min(time.Since(since)/8, longestPause)
	due := time.After(length - rand.N(length/4+1)) // so that nodes do not all come at once
	select {
	case <-ctx.Done():
	case <-time.After(shortestPause):
	}
	select {
	case <-ctx.Done():
	case <-due:
	case <-n.missed:
	}
	return ctx.Err() == nil
}

func (n *node) set(login wish, hold *tree.Hold, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if hold != n.hold {
		n.since = time.Now()
	}
	n.login, n.hold, n.err = login, hold, err
}

func (n *node) state() (hold *tree.Hold, since time.Time, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.hold, n.since, n.err
}

// lend returns the node's login if it is up and meets the wish, or else nil.
func (n *node) lend(ctx context.Context, w wish) *tree.Hold {
	select {
	case <-n.tried:
	case <-ctx.Done():
		return nil
	}
	n.mu.Lock()
	hold, login := n.hold, n.login
	n.mu.Unlock()
	if hold == nil {
		select {
		case n.missed <- struct{}{}:
		default:
		}
	}
	if !w.isMetBy(login) {
		return nil
	}
	return hold
}
