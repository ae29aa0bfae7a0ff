// Package tree decides who logs in to whom, and carries streams between the
// root and the agent of any node. It knows no service.
//
// The root keeps the queue of nodes to reach. The root itself and every relay
// that is up take the next node whenever their own window has room, so an idle
// relay gets the work that a busy one has not begun, and depth grows with log N.
// A node that one parent cannot reach gets a second try from another.
//
// Logins are made when a Visit needs them, and many visits may run at once. Each
// owns its streams; closing a stream from the root aborts that work alone. When a
// relay dies, the streams through it fail, and nodes whose service had not yet
// accepted a stream go back in the queue.
//
// Connectors and the machine's load are passed in, so that whole trees can run in
// one process under testing/synctest.
package tree

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/deploy"
)

// A Member is a node that the tree may reach.
type Member struct {
	Name   string
	Target connect.Target
	// Relay lets it log in to any member that has no gateways.
	Relay bool
	// Gateways are the only members that may log in to it.
	Gateways []string
}

// Config describes a tree.
type Config struct {
	Members   []Member
	Connector connect.Connector
	Agents    deploy.Source
	Machine   Machine
	// Network is where nodes fetch the agent from each other, as in package address.
	Network string
	// AllRelay makes a relay of every member that a visit reaches. Members that
	// are marked as relays are reached first, whether visited or not.
	AllRelay bool
	// OneOff starts no agent where a direct login will do, and logs out of each
	// node after its visit.
	OneOff bool
	// Elevate, if set, has each visited agent start a second one, which does the work.
	Elevate Delegator
}

// DefaultSilence is how long a node may send nothing before it is lost.
const DefaultSilence = 15 * time.Second

// ErrClosed is the cause given for whatever Close cuts short.
var ErrClosed = errors.New("the cluster is closed")

// A Tree is the root's end. It is safe for concurrent use.
type Tree struct {
	config    Config
	ctx       context.Context
	cancel    context.CancelCauseFunc
	dialer    dialer
	zones     sync.Map // of nodes that can pass the agent to each other
	lastHop   atomic.Uint64
	lastGuest atomic.Uint64
	logins    sync.WaitGroup // being made, or held

	mu      sync.Mutex
	members map[string]*member
	pools   []*pool
	// Who may take a node: the root or any relay, only the root, only a relay.
	anyone, rootOnly, relaysOnly *pool
}

// New checks the shape and returns a tree that has reached nobody yet.
func New(config Config) (*Tree, error) {
	if config.Machine.Files < loginFiles {
		return nil, errNoFiles
	}
	t := &Tree{config: config, members: make(map[string]*member, len(config.Members))}
	if err := t.shape(); err != nil {
		return nil, fmt.Errorf("routes: %w", err)
	}
	t.ctx, t.cancel = context.WithCancelCause(context.Background())
	floor := rootFloor
	if config.AllRelay {
		floor = sharedFloor
	}
	root := newParent(nil, config.Machine.Files, floor, []*pool{t.anyone, t.rootOnly})
	t.dialer = dialer{&window{machine: config.Machine, changed: func(now appetite) { t.resize(root, now) }}, config.Agents}
	t.offer(root)
	return t, nil
}

// Close logs out of every node, which ends the work that is running there.
func (t *Tree) Close() {
	t.mu.Lock()
	t.cancel(ErrClosed)
	for _, p := range t.pools {
		t.dispatch(p)
	}
	t.mu.Unlock()
	t.logins.Wait()
}
