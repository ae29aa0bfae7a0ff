package tree

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/deploy"
	"github.com/huddle-hpc/huddle/internal/link"
)

// An address heads every stream: each relay on the way takes off the first hop.
type address struct {
	Hops    []uint64 `json:",omitempty"`
	Service string
}

// A conn is a way to one node: to its agent, or else a direct login.
type conn struct {
	link   *link.Link // to the first node on the way
	hops   []uint64
	direct connect.Direct

	ctx   context.Context // ends when the node is lost
	close func()          // returns once the descriptors are free; may be called again
	cost  footprint
	arch  string // of an agent that came from the root
}

// A footprint is counted in descriptors.
type footprint struct {
	Holds  int // of its parent's
	Offers int // to logins of its own
}

func (c *conn) open(to address) (*link.Stream, error) {
	to.Hops = slices.Concat(c.hops, to.Hops)
	header, err := json.Marshal(to)
	if err != nil {
		return nil, err
	}
	return c.link.Open(header)
}

// A dialer makes logins from this machine, be it the root or a relay.
type dialer struct {
	window *window
	source deploy.Source
}

// dial logs in and starts the agent, unless none is needed and the login is direct.
func (d dialer) dial(ctx context.Context, target connect.Target, needAgent bool, peers deploy.Peers, enter func() (connect.Login, error)) (*conn, error) {
	defer d.window.enter(target.Patience())()
	login, err := enter()
	if err != nil {
		return nil, err
	}
	cost := footprint{Holds: login.Files()}
	if direct, ok := login.(connect.Direct); ok && !needAgent {
		return &conn{direct: direct, ctx: direct.Context(), close: login.Close, cost: cost}, nil
	}
	agent, err := deploy.Start(ctx, login, target, d.window.watching(d.source), peers)
	if err != nil {
		login.Close()
		return nil, err
	}
	cost.Offers = agent.Files
	l := link.New(agent, agent, target.Silence, nil)
	return &conn{link: l, ctx: l.Context(), cost: cost, arch: agent.Arch, close: func() {
		l.Close(link.ErrClosed)
		login.Close()
	}}, nil
}

// call opens a stream and waits until the agent has accepted it. Up to then no
// work has begun, so a node that turns out to be lost can safely be reached again.
func (c *conn) call(ctx context.Context, service string) (*link.Stream, error) {
	stream, err := c.open(address{Service: service})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errWayLost, err)
	}
	stop := context.AfterFunc(ctx, func() { stream.Close(context.Cause(ctx)) })
	_, err = stream.Recv()
	switch {
	case !stop():
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", errWayLost, err)
	}
	return stream, nil
}
