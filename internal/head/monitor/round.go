package monitor

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/history"
	"github.com/huddle-hpc/huddle/internal/link"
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
	r.running.Go(func() {
		err := r.watch(node, s)
		r.mu.Lock()
		defer r.mu.Unlock()
		*s = sampler{ended: err}
	})
}

func (r *round) watch(node string, s *sampler) (ended error) {
	var d deriver
	take := func(reading *metrics.Reading) {
		snapshot := &Snapshot{Time: time.Now(), Gauges: d.derive(reading), Troubles: reading.Troubles, reading: reading}
		r.mu.Lock()
		defer r.mu.Unlock()
		s.snapshot, s.ended = snapshot, nil
	}
	if err := r.monitor.Call(r.ctx, node, metrics.WatchName, func(stream *link.Stream) {
		ended = metrics.Watch(r.ctx, stream, r.every, take)
	}); err != nil {
		return err
	}
	return ended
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

// untilRecord keeps halfway between the moments at which nodes send. It is short enough
// for the history's finest step, whatever the interval.
func (r *round) untilRecord() time.Duration {
	tick := min(r.every, history.Finest/2)
	return tick - time.Duration(time.Now().Add(tick/2).UnixNano())%tick
}

// recent returns the gauges of the nodes whose next reading is not overdue.
func (r *round) recent() map[string][]Gauge {
	r.mu.Lock()
	defer r.mu.Unlock()
	all, now := make(map[string][]Gauge, len(r.nodes)), time.Now()
	for node, s := range r.nodes {
		if s.snapshot != nil && now.Sub(s.snapshot.Time) < r.every*3/2+time.Second {
			all[node] = s.snapshot.Gauges
		}
	}
	return all
}
