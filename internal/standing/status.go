package standing

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/huddle-hpc/huddle/internal/hosts/roster"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// probeTime is how long a node has to show that it is up.
const probeTime = 3 * time.Second

// A Status is the standing tree at one moment.
type Status struct {
	Pid      int
	Age      time.Duration
	Left     time.Duration // until it ends, if no command comes
	Commands int           // that are running
	Nodes    []NodeStatus
}

// A State is what the standing tree knows of a node.
type State string

const (
	// Up means that its agent has just answered.
	Up State = "up"
	// Silent means that it did not, but the login has not been given up yet.
	Silent State = "silent"
	// Lost means that there is no login.
	Lost State = "down"
	// Joining means that a daemon that has taken over is still logging in.
	Joining State = "joining"
)

// A NodeStatus describes one node. Nodes are named as in the roster.
type NodeStatus struct {
	Name  string
	State State
	Error string        // why it is not up
	For   time.Duration // since the login was made or lost
	Via   []string
	User  string // empty for the connector's default
	Sudo  bool
}

// GetStatus has the standing tree try all its nodes.
func GetStatus(ctx context.Context) (status Status, err error) {
	err = call(ctx, verbStatus, func(stream *link.Stream) error { return recvLarge(stream, &status) })
	return status, err
}

func (d *daemon) status(ctx context.Context) Status {
	d.mu.Lock()
	s := Status{Pid: os.Getpid(), Age: time.Since(d.began), Left: max(d.timeLeft(), 0), Commands: d.commands}
	nodes := slices.Collect(maps.Values(d.nodes))
	d.mu.Unlock()
	s.Nodes = make([]NodeStatus, len(nodes))
	inTurn(len(nodes), 0, func(i int) { s.Nodes[i] = nodes[i].status(ctx) })
	return s
}

func (n *node) status(ctx context.Context) NodeStatus {
	select {
	case <-n.tried:
	case <-time.After(probeTime):
	}
	s := NodeStatus{Name: roster.NameOf(n.member), State: Up, User: n.member.Target.User, Sudo: n.branch.plan.Sudo}
	hold, since, err := n.state()
	s.For = time.Since(since)
	switch {
	case hold != nil:
		s.Via = n.branch.through(hold)
		if err = probe(ctx, hold); errors.Is(err, errNoAnswer) {
			s.State = Silent
		} else if err != nil {
			s.State, s.For = Lost, 0
		}
	case err != nil:
		s.State = Lost
	default:
		s.State = Joining
	}
	if err != nil {
		s.Error = err.Error()
	}
	return s
}

// probe makes a round trip to the agent, which accepts a stream before it looks for the service.
func probe(ctx context.Context, hold *tree.Hold) error {
	ctx, cancel := within(ctx, probeTime)
	defer cancel()
	return hold.Call(ctx, "", true, func(*link.Stream) {})
}
