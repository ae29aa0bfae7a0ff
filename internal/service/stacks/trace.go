package stacks

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/proc"
	"github.com/huddle-hpc/huddle/internal/unwind"
)

const (
	// frameBatch and targetBatch keep messages in bounds.
	frameBatch, targetBatch = 16, 1024
	// maxPieces is the most messages that one process may take.
	maxPieces = 1 << 13
)

// An Order asks for the stacks of some processes.
type Order struct {
	Targets []proc.Target
	unwind.Options
}

// A Trace is a process's stacks, or the cause of there being none.
type Trace struct {
	Threads []unwind.Thread
	Cause   string
}

// A piece is part of a Trace. The pieces of one come together, and the last has no frames.
type piece struct {
	Target int // its place in the order
	unwind.Thread
	Cause string `json:",omitempty"`
}

func serveTrace(order Order, send func(any) error) error {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	var all sync.WaitGroup
	var sending sync.Mutex
	for i, target := range order.Targets {
		all.Go(func() {
			threads, err := unwind.Take(ctx, target.PID, target.Start, order.Options)
			sending.Lock()
			defer sending.Unlock()
			for _, p := range pieces(i, threads, err) {
				if err := send(p); err != nil {
					cancel(err)
					return
				}
			}
		})
	}
	all.Wait()
	return context.Cause(ctx)
}

func pieces(target int, threads []unwind.Thread, err error) (all []piece) {
	for _, thread := range threads {
		for frames := range slices.Chunk(thread.Frames, frameBatch) {
			all = append(all, piece{Target: target, Thread: unwind.Thread{ID: thread.ID, Frames: frames}})
		}
	}
	if len(all) >= maxPieces {
		return []piece{{Target: target, Cause: "it has too many threads"}}
	}
	last := piece{Target: target}
	if err != nil {
		last.Cause = err.Error()
	}
	return append(all, last)
}

// Take asks a node for stacks, and returns a Trace for each target: a zero one if the
// node failed before it told of that. hold is told how many bytes are about to be kept,
// and may refuse.
func Take(ctx context.Context, stream *link.Stream, order Order, hold func(bytes int) error) (traces []Trace, outcome service.Outcome) {
	traces = make([]Trace, len(order.Targets))
	for first := 0; first < len(traces) && outcome.Err == nil; first += targetBatch {
		part := Order{order.Targets[first:min(len(traces), first+targetBatch)], order.Options}
		r := receiver{traces: traces[first:][:len(part.Targets)], hold: hold}
		outcome = service.Ask(ctx, stream, question{Trace: &part}, r.take)
		if outcome.Err == nil && r.done < len(r.traces) {
			outcome.Err = fmt.Errorf("%w: the stacks of %d processes, not %d", link.ErrProtocol, r.done, len(r.traces))
		}
	}
	return traces, outcome
}

// IsZero tells whether nothing is known.
func (t Trace) IsZero() bool { return t.Threads == nil && t.Cause == "" }

type receiver struct {
	traces []Trace
	hold   func(bytes int) error
	done   int
	// The process whose pieces are coming.
	threads []unwind.Thread
	pieces  int
}

func (r *receiver) take(p piece) error {
	malformed := fmt.Errorf("%w: a malformed stack", link.ErrProtocol)
	if r.pieces++; r.pieces > maxPieces || p.Target < 0 || p.Target >= len(r.traces) || !r.traces[p.Target].IsZero() {
		return malformed
	}
	if len(p.Frames) == 0 {
		if (r.threads == nil) == (p.Cause == "") || len(p.Cause) > link.MaxReason {
			return malformed
		}
		r.traces[p.Target] = Trace{r.threads, p.Cause}
		r.threads, r.pieces, r.done = nil, 0, r.done+1
		return nil
	}
	if len(r.threads) == 0 || r.threads[len(r.threads)-1].ID != p.ID {
		r.threads = append(r.threads, unwind.Thread{ID: p.ID})
	}
	thread, size := &r.threads[len(r.threads)-1], 0
	for _, f := range p.Frames {
		if max(len(f.Function), len(f.File), len(f.Module)) > unwind.MaxText || len(thread.Frames) > unwind.MaxFrames {
			return malformed
		}
		thread.Frames, size = append(thread.Frames, f), size+64+len(f.Function)+len(f.File)+len(f.Module)
	}
	return r.hold(size)
}
