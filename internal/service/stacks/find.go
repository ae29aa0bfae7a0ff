package stacks

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/proc"
)

const (
	// maxFound is the most processes that a node may report.
	maxFound = 1 << 14
	// foundBatch keeps a message in bounds even if JSON makes it six times as long.
	foundBatch = 8
	// maxAliases is how many of a rank's other processes are named.
	maxAliases = 8
)

// A Search asks for a node's ranks, and for some processes whether they are ranks or not.
type Search struct {
	Program string
	PIDs    []int
}

// A Process is one that was found.
type Process struct {
	Identity
	// Main says that this process is the rank, and not a wrapper or helper of it.
	Main bool
	proc.Target
	Program, User string
	// Aliases are the names of the rank's other processes, such as its wrapper script.
	Aliases []string
	// Node is what Huddle called the node when it started the process.
	Node string
	Age  float64 // seconds
}

// Found is a node's answer to a Search.
type Found struct {
	// Space is as in proc.Listing.
	Space     string
	Processes []Process
}

func serveFind(search Search, send func(any) error) error {
	found, err := find(search)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(found.Processes, foundBatch) {
		if err := send(Found{found.Space, batch}); err != nil {
			return err
		}
	}
	return nil
}

// Find asks a node for its ranks.
func Find(ctx context.Context, stream *link.Stream, search Search) (found Found, _ service.Outcome) {
	outcome := service.Ask(ctx, stream, question{Find: search}, func(piece Found) error {
		if len(piece.Processes) == 0 || slices.ContainsFunc(piece.Processes, Process.malformed) {
			return fmt.Errorf("%w: a malformed list of ranks", link.ErrProtocol)
		}
		found = Found{clip(piece.Space), append(found.Processes, piece.Processes...)}
		if len(found.Processes) > maxFound {
			return service.Failure{Err: errors.New("it has too many ranks to list")}
		}
		return nil
	})
	if outcome.Err != nil {
		return Found{}, outcome
	}
	return found, outcome
}

func (p Process) malformed() bool {
	names := append([]string{p.Launcher, p.Job, p.Slurm, p.Program, p.User, p.Node}, p.Aliases...)
	return p.PID < 1 || p.PID > proc.MaxPID || min(p.Rank, p.Size) < 0 || max(p.Rank, p.Size) >= MaxRanks ||
		len(p.Aliases) > maxAliases || slices.ContainsFunc(names, func(name string) bool { return len(name) > maxName })
}
