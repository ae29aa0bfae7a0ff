// Package watch keeps a current picture of a cluster's nodes, and of one node's
// processes.
//
// Each node is asked on its own, with one question open at most, so a silent node
// delays no other and nothing piles up. A node that fails is tried again, less and
// less often. Ages come from this machine's clock and rates from the node's uptime, so
// a wrong date does no harm. Between questions a node does nothing.
package watch

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/await"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/metrics"
	"github.com/huddle-hpc/huddle/internal/tree"
)

const (
	// MinInterval is the least time over which clock ticks give useful rates.
	MinInterval = 200 * time.Millisecond
	// firstWindow is how long the first rates take to come.
	firstWindow = 500 * time.Millisecond
	// The longest waits between tries. A node that never answered may be refusing
	// the login, and counting.
	retryLost, retryUnreached = 5 * time.Second, 30 * time.Second
)

// A Node is what is known of one.
type Node struct {
	Name string
	Rank int
	Freshness
	// Sample is the last one, and is nil if there is none or the node has failed since.
	Sample *metrics.Sample
	// Rates is nil unless there are two samples that can be compared.
	Rates *metrics.Rates
}

func (n *Node) add(sample metrics.Sample) {
	if n.Rates = nil; n.Sample != nil {
		n.Rates = sample.Since(*n.Sample)
	}
	n.Sample, n.Freshness = &sample, fresh()
}

func (n *Node) fail(result cluster.Result) {
	n.Sample, n.Rates = nil, nil
	n.Freshness.fail(result)
}

// sample takes one sample, and a second after a window if that gave no rates.
func sample(ctx context.Context, stream *link.Stream, window time.Duration, add func(metrics.Sample) *metrics.Rates) service.Outcome {
	s, outcome := metrics.Take(ctx, stream)
	if outcome.Err != nil || add(s) != nil {
		return outcome
	}
	await.Pause(ctx, window)
	if s, outcome = metrics.Take(ctx, stream); outcome.Err == nil {
		add(s)
	}
	outcome.Started = true
	return outcome
}

// Once measures every node over a window. It takes fanout and done, and returns an
// error, as Cluster.Run does.
func Once(ctx context.Context, c *cluster.Cluster, window time.Duration, fanout int, done func(cluster.Result)) ([]Node, error) {
	nodes := unheard(c)
	results, err := c.Do(ctx, cluster.Work{
		Service: metrics.Name, Fanout: fanout, Done: done,
		On: func(ctx context.Context, rank int, contact tree.Contact, _ *cluster.Result) service.Outcome {
			return sample(ctx, contact.Stream, window, func(s metrics.Sample) *metrics.Rates {
				nodes[rank].add(s)
				return nodes[rank].Rates
			})
		},
	})
	for rank, result := range results {
		if result.State != cluster.OK {
			nodes[rank].fail(result)
		}
	}
	return nodes, err
}

func unheard(c *cluster.Cluster) (nodes []Node) {
	for rank, name := range c.Nodes() {
		nodes = append(nodes, Node{Name: name, Rank: rank, Freshness: Freshness{State: Waiting}})
	}
	return nodes
}

// A Watcher samples a cluster that keeps its logins. It is safe for concurrent use.
type Watcher struct {
	cluster  *cluster.Cluster
	interval time.Duration

	mu    sync.Mutex
	nodes []Node
	turns []turn
}

// A turn says when a node is asked next.
type turn struct {
	asked     bool
	notBefore time.Time
	backoff   time.Duration
}

// Start samples at each interval until ctx ends. fanout limits each round.
func Start(ctx context.Context, c *cluster.Cluster, interval time.Duration, fanout int) *Watcher {
	w := &Watcher{cluster: c, interval: interval, nodes: unheard(c), turns: make([]turn, len(c.Nodes()))}
	go func() {
		for ; ctx.Err() == nil; await.Pause(ctx, interval) {
			go w.round(ctx, fanout)
		}
	}()
	return w
}

// Nodes returns the picture, in the cluster's order.
func (w *Watcher) Nodes() []Node {
	w.mu.Lock()
	defer w.mu.Unlock()
	nodes, now := slices.Clone(w.nodes), time.Now()
	for i := range nodes {
		nodes[i].age(now, w.interval)
	}
	return nodes
}

func (w *Watcher) round(ctx context.Context, fanout int) {
	var due []string
	ranks := map[string]int{}
	w.mu.Lock()
	now := time.Now()
	for rank, node := range w.nodes {
		if turn := &w.turns[rank]; !turn.asked && now.After(turn.notBefore) {
			turn.asked, due, ranks[node.Name] = true, append(due, node.Name), rank
		}
	}
	w.mu.Unlock()
	_, _ = w.cluster.DoOn(ctx, due, cluster.Work{ // Done hears of every failure
		Service: metrics.Name, Fanout: fanout,
		On: func(ctx context.Context, _ int, contact tree.Contact, result *cluster.Result) service.Outcome {
			return sample(ctx, contact.Stream, min(w.interval, firstWindow), func(s metrics.Sample) *metrics.Rates {
				w.mu.Lock()
				defer w.mu.Unlock()
				node := &w.nodes[ranks[result.Node]]
				node.add(s)
				return node.Rates
			})
		},
		Done: func(result cluster.Result) { w.settle(ranks[result.Node], result) },
	})
}

func (w *Watcher) settle(rank int, result cluster.Result) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if result.State == cluster.OK {
		w.turns[rank] = turn{}
		return
	}
	longest := retryLost
	if w.nodes[rank].Heard.IsZero() {
		longest = retryUnreached
	}
	backoff := min(max(2*w.turns[rank].backoff, time.Second), longest)
	w.turns[rank] = turn{notBefore: time.Now().Add(backoff), backoff: backoff}
	w.nodes[rank].fail(result)
}
