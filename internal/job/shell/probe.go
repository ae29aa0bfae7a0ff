package shell

import (
	"context"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/terminal"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// grace is how long a line at the prompt waits for a new try at nodes that were down.
const grace = 500 * time.Millisecond

// probe tries the nodes that were down. The tries go on in the background, so that a
// dead node does not cost every line a connect time-out.
func (s *Session) probe(ctx context.Context) {
	if s.Watched == nil {
		return
	}
	var tried []*node
	var back []string
	hear := func(n *node, err error) {
		if n.down, n.probe = err, nil; err == nil {
			back = append(back, n.name)
		}
	}
	for _, n := range s.set {
		if len(n.probe) > 0 {
			hear(n, <-n.probe)
		}
		if n.down != nil && n.probe == nil {
			n.probe, tried = n.try(), append(tried, n)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	for _, n := range tried {
		select {
		case err := <-n.probe:
			hear(n, err)
		case <-ctx.Done():
			if len(n.probe) > 0 {
				hear(n, <-n.probe)
			}
		}
	}
	if back != nil {
		s.Notice(back, "reached again")
	}
}

// try ends, at the latest, when the node's cluster is closed.
func (n *node) try() chan error {
	answer := make(chan error, 1)
	work := cluster.Work{
		Service: terminal.Name,
		On: func(context.Context, int, tree.Contact, *cluster.Result) service.Outcome {
			return service.Outcome{Started: true}
		},
		Done: func(result cluster.Result) { answer <- result.Err },
	}
	go func() { _, _ = n.cluster.DoOn(context.Background(), []string{n.name}, work) }()
	return answer
}
