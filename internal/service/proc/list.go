package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service"
)

const (
	// MaxListing is the most that one node's listing may take, as counted by Size.
	MaxListing = 64 << 20
	// pieceSize keeps a message in bounds even if JSON makes it six times as long.
	pieceSize = 32 << 10
)

// A Query asks for a listing.
type Query struct {
	Filter Filter
	// Targets leaves out what a signal must not or cannot reach: Huddle's own
	// processes and logins, what started the asker, kernel threads and zombies.
	Targets bool
	// The asker never matches a filter, though its command line holds the pattern.
	AskerSpace string
	AskerPID   int
}

// NewQuery returns a query whose asker is this process.
func NewQuery(filter Filter) Query {
	return Query{Filter: filter, AskerSpace: (&Table{Root: "/proc"}).space(), AskerPID: os.Getpid()}
}

// Size is about how many bytes the process takes to hold.
func (p Process) Size() int { return 256 + len(p.User) + len(p.Name) + len(p.State) + len(p.Command) }

// List answers a query on this machine.
func (t *Table) List(query Query) (l Listing, err error) {
	matches, err := query.Filter.matcher()
	if err != nil {
		return l, err
	}
	memory, err := t.Memory()
	if err != nil {
		return l, err
	}
	l.Space, l.Memory = t.space(), memory.Total
	if l.Uptime, err = t.Uptime(); err != nil {
		return l, err
	}
	pids, err := t.pids()
	if err != nil {
		return l, err
	}
	all, asker := t.read(pids), 0
	if query.AskerSpace == l.Space && !query.Filter.IsZero() {
		asker = query.AskerPID
	}
	own := map[int]bool{asker: true}
	if query.Targets {
		own = t.own(all, asker)
	}
	l.Processes = slices.DeleteFunc(all, func(p Process) bool {
		return own[p.PID] || !matches(p) || query.Targets && (p.kernel || p.ended())
	})
	t.accounts.name(l.Processes)
	return l, nil
}

// ServeList is the node's side of List.
func (t *Table) ServeList(stream *link.Stream) error {
	return service.Answer(stream, func(query Query, send func(any) error) error {
		piece, err := t.List(query)
		if err != nil {
			return err
		}
		all, size := piece.Processes, 0
		piece.Processes = nil
		for _, p := range all {
			p.Command = p.Command[:min(len(p.Command), MaxCommand)]
			piece.Processes = append(piece.Processes, p)
			if size += p.Size(); size >= pieceSize {
				if err := send(piece); err != nil {
					return err
				}
				piece.Processes, size = nil, 0
			}
		}
		return send(piece)
	})
}

// List asks a node for its processes.
func List(ctx context.Context, stream *link.Stream, query Query) (Listing, service.Outcome) {
	var l Listing
	size, last := 0, 0
	outcome := service.Ask(ctx, stream, query, func(piece Listing) error {
		for _, p := range piece.Processes {
			if p.PID <= last || p.PID > MaxPID {
				return fmt.Errorf("%w: pid %d after %d", link.ErrProtocol, p.PID, last)
			}
			size, last = size+p.Size(), p.PID
		}
		if size += len(piece.Space) + 1<<10; size > MaxListing {
			return service.Failure{Err: errors.New("it has too many processes to list; use a filter")}
		}
		piece.Processes = append(l.Processes, piece.Processes...)
		l = piece
		return nil
	})
	if outcome.Err != nil {
		return Listing{}, outcome
	}
	return l, outcome
}
