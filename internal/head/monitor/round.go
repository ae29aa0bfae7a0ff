package monitor

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/history"
	"github.com/huddle-hpc/huddle/internal/head/monitor/gauges"
	"github.com/huddle-hpc/huddle/internal/service/metrics"
)

var errNotReady = errors.New(`it is not ready; "huddle-head node list" says why`)

// A round is the sampling of all nodes at one interval.
type round struct {
	monitor *Monitor
	every   time.Duration
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu    sync.Mutex
	nodes map[string]*sampler
}

type sampler struct {
	snapshot *Snapshot
	ended    error // why its last stream did
	running  bool
	lent     bool // a scrape may be reading the snapshot's values
}

func newRound(ctx context.Context, m *Monitor, every time.Duration) *round {
	r := &round{monitor: m, every: every, nodes: map[string]*sampler{}}
	r.ctx, r.cancel = context.WithCancel(ctx)
	return r
}

func (r *round) stop() {
	r.mu.Lock()
	r.cancel()
	r.mu.Unlock()
	r.running.Wait()
}

// sample starts to take a node's readings, unless that is under way.
func (r *round) sample(node string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.nodes[node]
	if s == nil {
		s = &sampler{}
		r.nodes[node] = s
	}
	if s.running || r.ctx.Err() != nil {
		return
	}
	s.running = true
	r.running.Add(1)
	go r.watch(node, s)
}

func (r *round) watch(node string, s *sampler) {
	ended := func(err error) {
		defer r.running.Done()
		r.mu.Lock()
		defer r.mu.Unlock()
		*s = sampler{ended: err}
	}
	var d deriver
	take := func(reading *metrics.Reading) {
		snapshot := d.derive(reading)
		r.mu.Lock()
		defer r.mu.Unlock()
		if s.snapshot != nil && !s.lent {
			s.snapshot.reading.Recycle()
		}
		s.snapshot, s.ended, s.lent = snapshot, nil, false
	}
	if stream, err := r.monitor.Open(r.ctx, node, metrics.WatchName); err != nil {
		ended(err)
	} else {
		metrics.Follow(r.ctx, stream, r.every, take, ended)
	}
}

// latest bears with a reading that is missed. Without a snapshot, it may know why.
func (r *round) latest(node string) (*Snapshot, error) {
	if r.monitor.Board.Get(node).Stage != board.Ready { // one that boots again may have left a silent link
		return nil, errNotReady
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.nodes[node]
	if s == nil {
		return nil, nil
	} else if s.snapshot == nil || time.Since(s.snapshot.Time) > 2*r.every+5*time.Second {
		return nil, s.ended
	}
	return s.snapshot, nil
}

// lend returns the reading of a fresh snapshot. No other way to one is safe, since
// its values are used again.
func (r *round) lend(node string) *metrics.Reading {
	if fresh, _ := r.latest(node); fresh == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.nodes[node]; s != nil && s.snapshot != nil {
		s.lent = true
		return s.snapshot.reading
	}
	return nil
}

// forgetRemoved drops what is left of the nodes that the configuration no longer has.
func (r *round) forgetRemoved(c *config.Cluster) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.nodes, func(node string, s *sampler) bool { return !s.running && c.Node(node) == nil })
}

// untilRecord keeps halfway between the moments at which nodes send. It is short enough
// for the history's finest step, whatever the interval.
func (r *round) untilRecord() time.Duration {
	tick := min(r.every, history.Finest/2)
	return tick - time.Duration(time.Now().Add(tick/2).UnixNano())%tick
}

// recent returns the gauges of the nodes whose next reading is not overdue.
func (r *round) recent() map[string]gauges.Set {
	r.mu.Lock()
	defer r.mu.Unlock()
	all, now := make(map[string]gauges.Set, len(r.nodes)), time.Now()
	for node, s := range r.nodes {
		if s.snapshot != nil && now.Sub(s.snapshot.Time) < r.every*3/2+time.Second {
			all[node] = s.snapshot.Gauges
		}
	}
	return all
}
