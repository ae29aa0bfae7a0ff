// Package monitor samples every ready node, derives gauges, keeps their history, and
// gives the nodes' own series to Prometheus.
//
// Each node that is sampled has a goroutine, to which it pushes readings. They get the
// head's time, and rates come from the node's uptime, so no node's clock matters. What
// is known of a node is dropped when its stream ends, and is not shown once it is old.
package monitor

import (
	"context"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/monitor/gauges"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/link"
)

// A Gauge is one value of a node. Names lists them.
type Gauge = gauges.Gauge

// Names lists the gauges with their units.
var Names = gauges.Names

// A Snapshot is a node at one moment. It never changes. A gauge that is not known,
// such as a rate just after a reboot, is left out.
type Snapshot struct {
	Time   time.Time `json:"time"`
	Gauges []Gauge   `json:"gauges"`
}

// A Monitor is part of serve, and is safe for concurrent use.
type Monitor struct {
	Paths paths.Paths
	// Served returns the configuration of the moment.
	Served func() *config.Cluster
	Board  *board.Board
	// Call is the fleet's.
	Call func(ctx context.Context, node, service string, use func(*link.Stream)) error
	Log  func(string)

	mu     sync.Mutex
	latest map[string]*Snapshot
}

// Latest returns nil unless the node has a snapshot that is fresh.
func (m *Monitor) Latest(node string) *Snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.latest[node]
}
