// Package monitor samples every ready node, derives gauges, keeps their history, and
// gives the nodes' own series to Prometheus.
//
// Each node that is sampled has a stream, on which it pushes readings. They get the
// head's time, and rates come from the node's uptime, so no node's clock matters. What
// is known of a node is dropped when its stream ends, and is not shown once it is old.
package monitor

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/history"
	"github.com/huddle-hpc/huddle/internal/head/monitor/gauges"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service/metrics"
)

// A Gauge is one value of a node.
type Gauge = gauges.Gauge

// Names lists the gauges with their units.
var Names = gauges.Names

// ErrOff says that the monitor is switched off.
var ErrOff = errors.New("the monitor is off: take it out of head.off in cluster.yaml, and apply that")

// A Snapshot is a node at one moment. It never changes. A gauge that is not known,
// such as a rate just after a reboot, is left out.
type Snapshot struct {
	Time   time.Time  `json:"time"`
	Gauges gauges.Set `json:"gauges"`
	// Troubles are the node's words for what it could not measure.
	Troubles []string `json:"troubles,omitempty"`
	// FailedMounts give errors, or were made read-only by the kernel. Troubles names them too.
	FailedMounts []string `json:"-"`

	reading *metrics.Reading
}

// A Monitor is part of serve, and is safe for concurrent use.
type Monitor struct {
	Paths paths.Paths
	// Served returns the configuration of the moment.
	Served func() *config.Cluster
	Board  *board.Board
	// Open is the fleet's.
	Open func(ctx context.Context, node, service string) (*link.Stream, error)
	Log  func(string)

	prepared sync.Once
	reloaded chan struct{}

	opening sync.Mutex
	store   *history.Store // nil until it was needed, and could be opened

	mu    sync.Mutex
	round *round // nil while it is off
}

func (m *Monitor) prepare() {
	m.prepared.Do(func() { m.reloaded = make(chan struct{}, 1) })
}

// history tries to open the store until that works.
func (m *Monitor) history() (*history.Store, error) {
	m.opening.Lock()
	defer m.opening.Unlock()
	if m.store == nil {
		store, err := history.Open(m.Paths.InState("metrics"))
		if err != nil {
			return nil, err
		}
		m.store = store
	}
	return m.store, nil
}

// Reloaded says that Served has changed. It does not block.
func (m *Monitor) Reloaded() {
	m.prepare()
	select {
	case m.reloaded <- struct{}{}:
	default:
	}
}

// Run works until ctx ends. What fails is logged, and stops nothing else.
func (m *Monitor) Run(ctx context.Context) {
	m.prepare()
	m.Board.Watch(func(node string, record board.Record) {
		if r := m.current(); r != nil && record.Stage == board.Ready {
			r.sample(node)
		}
	})
	web := &page{monitor: m}
	var unserved, unkept complaint
	defer web.close()
	for {
		c := m.Served()
		r := m.follow(ctx, c)
		unserved.log(m, "/metrics is not served", web.follow(c))
		var tick <-chan time.Time
		if r != nil {
			r.forgetRemoved(c)
			for _, n := range c.Nodes {
				if m.Board.Get(n.Name).Stage == board.Ready {
					r.sample(n.Name)
				}
			}
			tick = time.After(r.untilRecord())
		}
		select {
		case <-m.reloaded:
		case <-tick:
			unkept.log(m, "history is not kept", m.record(r))
		case <-ctx.Done():
			unkept.log(m, "the last history was not kept", m.stop())
			return
		}
	}
}

func (m *Monitor) current() *round {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.round
}

// follow starts a new round if the settings have changed.
func (m *Monitor) follow(ctx context.Context, c *config.Cluster) *round {
	old, off := m.current(), c.Head.Off[config.Monitor]
	if old != nil && !off && old.every == c.Monitor.Every {
		return old
	}
	var next *round
	if !off {
		next = newRound(ctx, m, c.Monitor.Every)
	}
	m.mu.Lock()
	m.round = next
	m.mu.Unlock()
	if old != nil {
		old.stop()
	}
	return next
}

func (m *Monitor) record(r *round) error {
	store, err := m.history()
	if err != nil {
		return err
	}
	return store.Record(time.Now(), r.recent())
}

func (m *Monitor) stop() error {
	if r := m.current(); r != nil {
		r.stop()
	}
	m.opening.Lock()
	defer m.opening.Unlock()
	if m.store == nil {
		return nil
	}
	return m.store.Close()
}

// Latest returns nil unless the node has a snapshot that is fresh.
func (m *Monitor) Latest(node string) *Snapshot {
	if r := m.current(); r != nil {
		snapshot, _ := r.latest(node)
		return snapshot
	}
	return nil
}

func (m *Monitor) lend(node string) *metrics.Reading {
	if r := m.current(); r != nil {
		return r.lend(node)
	}
	return nil
}

// History answers from what was kept, also for a node that is down or gone.
func (m *Monitor) History(q history.Query) ([]history.Series, error) {
	store, err := m.history()
	if err != nil {
		return nil, err
	}
	return store.Query(time.Now(), q)
}

// A complaint is logged once for as long as it lasts.
type complaint bool

func (c *complaint) log(m *Monitor, what string, err error) {
	if err != nil && !*c {
		m.Log(what + ": " + err.Error())
	}
	*c = err != nil
}
