package gauge

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/netip"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/gauge"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// gatherPatience ends a wait that would be for ever: a tree that is short of descriptors
// has nodes take turns, and here no turn ends before all have begun.
const gatherPatience = 90 * time.Second

var errLate = errors.New("it was not reached in time; ulimit -n may be too low to hold all nodes at once")

// A member is a node that listens for its peers. One goroutine at a time may use it.
type member struct {
	rank    int
	stream  *link.Stream
	address netip.AddrPort
	outcome service.Outcome
}

// well is false of a node that never came, and of one that has failed since.
func (m *member) well() bool { return m != nil && m.outcome.Err == nil }

func (m *member) ask(ctx context.Context, request gauge.Request) (reply gauge.Reply) {
	if m.well() {
		reply, m.outcome = gauge.Ask(ctx, m.stream, request)
		m.outcome.Started = true
	}
	return reply
}

// withCrew has all nodes listen for as long as work takes, and records how each ended.
// The crew is in the order of r.Nodes.
func (r *Run) withCrew(ctx context.Context, c *cluster.Cluster, work func(crew []*member)) {
	listen := gauge.Request{Action: gauge.Listen, Network: c.Network(), Token: rand.Text()}
	arrivals, begun, over := make(chan *member), make(chan struct{}), make(chan struct{})
	arrive := func(m *member) bool {
		select {
		case arrivals <- m:
			return true
		case <-begun:
			return false
		}
	}
	go func() {
		defer close(over)
		crew := make([]*member, len(r.Nodes))
	gather:
		for range crew {
			select {
			case m := <-arrivals:
				if m != nil {
					crew[m.rank] = m
				}
			case <-ctx.Done():
				break gather
			case <-time.After(gatherPatience):
				break gather
			}
		}
		close(begun)
		work(crew)
	}()
	results, err := c.Do(ctx, cluster.Work{
		Service:   gauge.Name,
		Unreached: func(int) { arrive(nil) },
		On: func(ctx context.Context, rank int, contact tree.Contact, _ *cluster.Result) service.Outcome {
			m := &member{rank: rank, stream: contact.Stream}
			if m.address = m.ask(ctx, listen).Address; !arrive(m) {
				return service.Outcome{Err: cmp.Or(context.Cause(ctx), errLate)}
			}
			// The cluster may be closing, which ends this context and not that of the work.
			defer context.AfterFunc(ctx, func() { m.stream.Close(context.Cause(ctx)) })()
			<-over
			if err := context.Cause(ctx); err != nil && m.well() {
				m.outcome.Err = err
			}
			return m.outcome
		},
	})
	<-over
	for i := range r.Nodes {
		r.Nodes[i].ended(resultAt(results, i, err))
	}
}
