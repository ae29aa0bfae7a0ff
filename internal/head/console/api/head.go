package api

import (
	"context"

	"github.com/huddle-hpc/huddle/internal/head/alarm"
	"github.com/huddle-hpc/huddle/internal/head/batch"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/discovery"
	"github.com/huddle-hpc/huddle/internal/head/monitor"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/link"
)

// Head is what the routes that run inside serve have of it.
type Head struct {
	Paths paths.Paths
	// Served returns the configuration of the moment.
	Served  func() *config.Cluster
	Board   *board.Board
	Monitor *monitor.Monitor
	Alarms  *alarm.Keeper
	Slurm   *batch.Watch
	// Strangers returns the unknown machines that have asked to boot.
	Strangers func() []discovery.Stranger
	// Call is the fleet's.
	Call func(ctx context.Context, node, service string, use func(*link.Stream)) error
	Log  func(string)
	// Demo says that the nodes are virtual ones on this machine, and that serve is not root.
	Demo bool
}
