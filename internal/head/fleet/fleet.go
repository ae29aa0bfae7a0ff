// Package fleet holds the head's logins to the nodes. It says on the board which are
// ready, and keeps their files as the served configuration has them.
//
// One goroutine at a time speaks for a node. It acts when the node's stage changes, the
// configuration does, apply asks, or another try at logging in is due. A node that is
// logged in to has none in between. The logins are on a tree of the fleet's own, whose
// nodes can come and go.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/huddle-hpc/huddle/internal/bundle"
	"github.com/huddle-hpc/huddle/internal/deploy"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/head/render"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// ErrAway says that the head is not logged in to a node.
var ErrAway = errors.New("the head is not logged in to it")

var (
	errStopped = errors.New("serve was stopped")
	errRemoved = errors.New("it was taken out of the configuration")
)

// A Fleet is part of serve.
type Fleet struct {
	Paths paths.Paths
	// Served returns the configuration of the moment.
	Served func() *render.Renderer
	Images image.Store
	Board  *board.Board
	// Agent is the huddle program, if not the one beside this program or on PATH.
	Agent string
	// Local makes the nodes virtual ones on this machine, which are given no files.
	Local bool
	// Counted, if set, is told 1 of each login that is made, and -1 when it ends.
	Counted func(logins int)

	prepared sync.Once
	reloads  chan chan<- struct{} // with what to close when the fleet has followed
	reloaded chan struct{}
	tree     *tree.Tree
	lister   bundle.Lister
	keeping  sync.WaitGroup // counts the nodes

	booted, ordinary sshConfig
	// Searches for nodes that were up, for the others, and for those with disks, must not
	// wait for each other. sending bounds the memory that files on their way take.
	seekingLost, seekingUnseen, seekingOrdinary, sending lane

	mu     sync.Mutex
	served served
	nodes  map[string]*node
}

// served is a configuration, numbered in the order in which they came.
type served struct {
	*render.Renderer
	number int
}

// A lane lets only so many do something at once.
type lane chan struct{}

func (l lane) leave() { <-l }

func (f *Fleet) prepare() {
	f.prepared.Do(func() {
		f.reloads, f.reloaded, f.nodes = make(chan chan<- struct{}), make(chan struct{}, 1), map[string]*node{}
		f.seekingLost, f.seekingUnseen, f.seekingOrdinary, f.sending = make(lane, 128), make(lane, 32), make(lane, 16), make(lane, 128)
	})
}

// Run works until ctx ends.
func (f *Fleet) Run(parent context.Context) (err error) {
	f.prepare()
	agents := deploy.NewFiles(f.Agent)
	defer agents.Close()
	defer f.booted.retire()
	defer f.ordinary.retire()
	f.booted.path = f.Paths.SSHConfig
	if f.ordinary.path, err = f.Paths.UsualSSHConfig(); err == nil {
		f.tree, err = tree.New(tree.Config{Connector: connector{f}, Agents: agents, Machine: tree.ThisMachine()})
	}
	if err != nil {
		return fmt.Errorf("logging in to nodes: %w", err)
	}
	defer f.tree.Close()
	defer f.keeping.Wait()
	ctx, stop := context.WithCancelCause(context.WithoutCancel(parent))
	defer stop(errStopped)

	f.Board.Watch(func(name string, _ board.Record) {
		if n := f.node(name); n != nil {
			n.nudge()
		}
	})
	for f.follow(ctx); ; {
		select {
		case <-parent.Done():
			return nil
		case <-f.reloaded:
			f.follow(ctx)
		case followed := <-f.reloads:
			f.follow(ctx)
			close(followed)
		}
	}
}

// Reloaded says that Served has changed. It does not block.
func (f *Fleet) Reloaded() {
	f.prepare()
	signal(f.reloaded)
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// follow takes up the served configuration.
func (f *Fleet) follow(ctx context.Context) {
	renderer := f.Served()
	f.mu.Lock()
	defer f.mu.Unlock()
	if renderer == f.served.Renderer {
		return
	}
	f.served = served{renderer, f.served.number + 1}
	for name, n := range f.nodes {
		if renderer.Cluster.Node(name) == nil {
			n.remove(errRemoved)
			delete(f.nodes, name)
		}
	}
	for _, described := range renderer.Cluster.Nodes {
		n, known := f.nodes[described.Name]
		if !known {
			n = newNode(ctx, f, described.Name)
			f.nodes[n.name] = n
		}
		if n.describe(f.served, described); !known {
			f.keeping.Add(1)
			go n.keep(false)
		}
	}
}

func (f *Fleet) node(name string) *node {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.nodes[name]
}

// Call runs use on a stream to a service of a node's agent. It never
// logs in: for a node that is not Ready it fails, with ErrAway.
func (f *Fleet) Call(ctx context.Context, name, service string, use func(*link.Stream)) error {
	if hold := f.holdOf(name); hold != nil {
		return hold.Call(ctx, service, false, use)
	}
	return ErrAway
}

// Open is Call for a stream that lasts, which the caller must close. It ends when the node is
// lost, removed or given another address.
func (f *Fleet) Open(ctx context.Context, name, service string) (*link.Stream, error) {
	if hold := f.holdOf(name); hold != nil {
		return hold.Open(ctx, service)
	}
	return nil, ErrAway
}

func (f *Fleet) holdOf(name string) *tree.Hold {
	if n := f.node(name); n != nil {
		return n.state().hold
	}
	return nil
}
