package watch

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/await"
	"github.com/huddle-hpc/huddle/internal/job/ps"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/proc"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// Processes follows those of one node. It is safe for concurrent use.
type Processes struct {
	watcher *Watcher
	rank    int

	mu        sync.Mutex
	rows      []ps.Row
	freshness Freshness
}

// Follow lists a node's processes at each interval, until ctx ends.
func (w *Watcher) Follow(ctx context.Context, rank int) *Processes {
	p := &Processes{watcher: w, rank: rank, freshness: Freshness{State: Waiting}}
	go func() {
		for last := (proc.Listing{}); ctx.Err() == nil; {
			wait := min(w.interval, firstWindow)
			if node := p.node(); node.Sample != nil { // else the watcher is seeing to a login
				if last = p.refresh(ctx, node.Name, last); p.hasRows() {
					wait = w.interval
				}
			}
			await.Pause(ctx, wait)
		}
	}()
	return p
}

func (p *Processes) node() Node {
	p.watcher.mu.Lock()
	defer p.watcher.mu.Unlock()
	return p.watcher.nodes[p.rank]
}

func (p *Processes) hasRows() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.rows != nil
}

// refresh shows a listing only once there is an earlier one to work out CPU from.
func (p *Processes) refresh(ctx context.Context, node string, last proc.Listing) (now proc.Listing) {
	_, _ = p.watcher.cluster.DoOn(ctx, []string{node}, cluster.Work{ // Done hears of a failure
		Service: proc.ListName,
		On: func(ctx context.Context, _ int, contact tree.Contact, _ *cluster.Result) (outcome service.Outcome) {
			now, outcome = proc.List(ctx, contact.Stream, proc.Query{})
			return outcome
		},
		Done: func(result cluster.Result) {
			p.mu.Lock()
			defer p.mu.Unlock()
			if result.State != cluster.OK {
				p.rows = nil
				p.freshness.fail(result)
			} else if now.Space == last.Space {
				p.rows, p.freshness = ps.Rows(node, p.rank, now, last), fresh()
			}
		},
	})
	return now
}

// Rows returns the processes, or none if the node has failed.
func (p *Processes) Rows() ([]ps.Row, Freshness) {
	node := p.node()
	node.age(time.Now(), p.watcher.interval)
	p.mu.Lock()
	defer p.mu.Unlock()
	if node.Sample == nil || node.State == Stale && p.rows == nil {
		return nil, node.Freshness
	}
	freshness := p.freshness
	freshness.age(time.Now(), p.watcher.interval)
	return slices.Clone(p.rows), freshness
}
