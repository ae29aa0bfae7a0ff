package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// Work is a call of one of the agent's services on every node. It is for Huddle's
// own commands: other programs cannot name its types, and it may change.
type Work struct {
	Service string
	// Agentless says that On can also use a Contact that is Direct.
	Agentless bool
	Fanout    int
	// On does the work on a node that was reached, and must return when ctx ends.
	// It may add to the result, whose state follows from the outcome.
	On func(ctx context.Context, rank int, contact tree.Contact, result *Result) service.Outcome
	// Unreached, if set, is called in place of On for the other nodes.
	Unreached func(rank int)
	// Done, if set, is called once for each node.
	Done func(Result)
	// Linger, if set, follows Done for a node that was reached, while its stream is still open.
	Linger func(ctx context.Context, rank int)
}

// Do carries out work, and returns as Run does. It is for Huddle's own commands.
func (c *Cluster) Do(ctx context.Context, work Work) ([]Result, error) {
	return c.DoOn(ctx, c.nodes, work)
}

// DoOn is Do for some of the cluster's nodes, each named once; ranks count within those.
func (c *Cluster) DoOn(ctx context.Context, nodes []string, work Work) ([]Result, error) {
	c.inUse.RLock()
	defer c.inUse.RUnlock()
	if c.ctx.Err() != nil {
		return nil, ErrClosed
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.ctx, func() { cancel(ErrClosed) })()
	if c.oneOff != nil {
		// Without an agent, sshd would refuse more than a few commands at once.
		select {
		case c.oneOff <- struct{}{}:
			defer func() { <-c.oneOff }()
		case <-ctx.Done():
		}
	}

	results := make([]Result, len(nodes))
	tour := tree.Tour{Nodes: nodes, Service: work.Service, Limit: work.Fanout, Agentless: work.Agentless}
	c.tree.Visit(ctx, tour, func(rank int, contact tree.Contact, unreached error) {
		result := &results[rank]
		*result = Result{Node: nodes[rank], Exit: -1, Via: contact.Via, Login: contact.Login}
		outcome := service.Outcome{Err: unreached}
		if unreached == nil {
			began := time.Now()
			outcome = work.On(ctx, rank, contact, result)
			result.Duration = time.Since(began)
		} else if work.Unreached != nil {
			work.Unreached(rank)
		}
		result.conclude(ctx, outcome)
		if work.Done != nil {
			work.Done(*result)
		}
		if unreached == nil && work.Linger != nil {
			work.Linger(ctx, rank)
		}
	})
	return results, failures(results)
}

func failures(results []Result) error {
	var failure Error
	for _, result := range results {
		if result.State != OK {
			failure.Results = append(failure.Results, result)
		}
	}
	if failure.Results == nil {
		return nil
	}
	return &failure
}

func (r *Result) conclude(ctx context.Context, outcome service.Outcome) {
	r.State, r.Started, r.Err = judge(ctx, outcome), outcome.Started, outcome.Err
	if r.Signal = outcome.Exit.Signal; outcome.Err == nil && r.Signal == "" {
		r.Exit = outcome.Exit.Code
	}
}

func judge(ctx context.Context, outcome service.Outcome) State {
	switch err := outcome.Err; {
	case err == nil && outcome.Exit.Code == 0 && outcome.Exit.Signal == "":
		return OK
	case ctx.Err() != nil && errors.Is(err, context.Cause(ctx)):
		return Cancelled
	case !outcome.Started:
		return Unreachable
	case err == nil, errors.As(err, &service.Failure{}):
		return Failed
	case errors.Is(err, service.ErrTimeout):
		return Timeout
	}
	return Lost
}
