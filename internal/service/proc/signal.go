package proc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service"
)

// batch is how many processes a node holds by descriptor at once.
const batch = 256

// An Order says which processes of a node get a signal.
type Order struct {
	Signal syscall.Signal
	// Space, if set, is that of the listing that the targets come from. Each must
	// then still have its Start.
	Space   string
	Targets []Target
}

// A Target is a process to signal.
type Target struct {
	PID   int
	Start uint64
}

// Signal carries out an order on this machine. For each target it returns why it was
// not signalled, or nothing.
func (t *Table) Signal(order Order) (causes []string, err error) {
	if order.Space != "" && order.Space != t.space() {
		return nil, errors.New("it has restarted since its processes were listed")
	}
	// A handle is a pidfd, so what is checked after it was made is what it reaches.
	handles, pids := make([]*os.Process, len(order.Targets)), make([]int, len(order.Targets))
	for i, target := range order.Targets {
		if target.PID < 1 || target.PID > MaxPID { // kill(2) would take it for many processes
			return nil, fmt.Errorf("%d is not a pid", target.PID)
		}
		if handles[i], err = os.FindProcess(target.PID); err != nil {
			return nil, err
		}
		defer handles[i].Release() //nolint:errcheck // it never fails on Linux
		pids[i] = target.PID
	}
	// All are checked first, since the signal to one may end the next.
	now := familyOf(t.read(pids))
	causes = make([]string, len(pids))
	for i, target := range order.Targets {
		p, visible := cmp.Or(now[target.PID], &Process{}), now[target.PID] != nil
		switch listed := order.Space != ""; {
		case listed && !visible, p.thread:
			causes[i] = syscall.ESRCH.Error()
		case listed && p.State == "?":
			causes[i] = "it hangs, so that its start time cannot be checked"
		case listed && p.Start != target.Start:
			causes[i] = "it has ended, and another process has its pid"
		case p.ended():
			causes[i] = "it has ended, and is a zombie"
		default:
			// One that has ended since the check is like one that got the signal as it died.
			if err := handles[i].Signal(order.Signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
				causes[i] = err.Error()
			} else if err != nil && !visible {
				causes[i] = syscall.ESRCH.Error()
			}
		}
	}
	return causes, nil
}

// ServeSignal is the node's side of Signal.
func (t *Table) ServeSignal(stream *link.Stream) error {
	return service.Answer(stream, func(order Order, send func(any) error) error {
		causes, err := t.Signal(order)
		if err != nil {
			return err
		}
		return send(causes)
	})
}

// Signal has a node carry out an order. If the outcome has an error, there are causes
// only for the first targets.
func Signal(ctx context.Context, stream *link.Stream, order Order) (causes []string, outcome service.Outcome) {
	for targets := range slices.Chunk(order.Targets, batch) {
		before := len(causes)
		outcome = service.Ask(ctx, stream, Order{order.Signal, order.Space, targets}, func(piece []string) error {
			if len(causes) > before || len(piece) != len(targets) {
				return fmt.Errorf("%w: %d answers about %d processes", link.ErrProtocol, len(piece), len(targets))
			}
			causes = append(causes, piece...)
			return nil
		})
		if outcome.Err == nil && len(causes) == before {
			outcome.Err = fmt.Errorf("%w: no answer", link.ErrProtocol)
		}
		if outcome.Started = outcome.Started || before > 0; outcome.Err != nil {
			break
		}
	}
	return causes, outcome
}
