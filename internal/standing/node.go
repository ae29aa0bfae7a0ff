package standing

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// A lost node is tried again after an eighth of the time that it has been down, within these limits.
const shortestPause, longestPause = time.Second, 2 * time.Minute

// A node is one member of the standing tree, up or not.
type node struct {
	branch *branch
	member tree.Member

	ctx      context.Context // its end ends the work there
	takeDown context.CancelCauseFunc
	letGo    context.CancelFunc // logs out once the work there has ended

	tried  chan struct{} // closed after the first login, good or bad
	login  wish          // set by then
	missed chan struct{} // a command wanted it while it was down

	mu    sync.Mutex
	hold  *tree.Hold // nil while it is down
	err   error      // why
	since time.Time
}

// newNode keeps a node. If hold is nil, it makes the first login too.
func newNode(b *branch, m tree.Member, login wish, hold *tree.Hold) *node {
	n := &node{branch: b, member: m, login: login, since: time.Now(), tried: make(chan struct{}), missed: make(chan struct{}, 1)}
	n.ctx, n.takeDown = context.WithCancelCause(b.ctx)
	kept, letGo := context.WithCancel(n.ctx)
	n.letGo = letGo
	b.users.Go(func() {
		var err error
		if hold == nil {
			if n.login, err = b.wish(kept, m.Name); err == nil {
				hold, err = b.tree.Hold(kept, m.Name)
			}
		}
		n.set(hold, err)
		close(n.tried)
		n.keep(kept, hold, err)
	})
	return n
}

func (n *node) keep(ctx context.Context, hold *tree.Hold, err error) {
	for {
		if hold != nil {
			select {
			case <-hold.Context().Done():
			case <-ctx.Done():
			}
			n.set(nil, cmp.Or(context.Cause(ctx), context.Cause(hold.Context())))
			hold.Release()
		} else if connect.IsWrongSecret(err) {
			<-ctx.Done() // more tries could lock the account
		}
		began := time.Now()
		if !n.pause(ctx) {
			return
		}
		n.branch.retryGateways(time.Since(began) / 2)
		hold, err = n.branch.tree.Hold(ctx, n.member.Name)
		n.set(hold, err)
	}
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

func (n *node) set(hold *tree.Hold, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if hold != n.hold {
		n.since = time.Now()
	}
	n.hold, n.err = hold, err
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
	hold, _, _ := n.state()
	if hold == nil {
		select {
		case n.missed <- struct{}{}:
		default:
		}
	}
	if !w.isMetBy(n.login) {
		return nil
	}
	return hold
}
