package exec

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/huddle-hpc/huddle/internal/service"
)

// A Flow watches a command's input and output at the root.
type Flow struct {
	fail    context.CancelCauseFunc
	broken  atomic.Pointer[error]
	writing atomic.Int32
	written atomic.Int64
}

// NewFlow returns a flow that calls fail when a reader or writer does.
func NewFlow(fail context.CancelCauseFunc) *Flow { return &Flow{fail: fail} }

func (f *Flow) breakOff(side string, err error) {
	err = service.Failure{Err: fmt.Errorf("%s: %w", side, err)}
	f.broken.CompareAndSwap(nil, &err)
	f.fail(err)
}

// Feed passes on the input in pieces, and reports whether it reached the end. If
// reading fails it stops the command, which must not mistake that for the end.
func (f *Flow) Feed(stdin io.Reader, send func([]byte) error) bool {
	if stdin == nil {
		return true
	}
	for piece := make([]byte, 32<<10); ; {
		n, err := stdin.Read(piece)
		switch {
		case n > 0 && send(piece[:n]) != nil:
			return false
		case errors.Is(err, io.EOF):
			return true
		case err != nil:
			f.breakOff("input", err)
			return false
		}
	}
}

// Writer never fails: once w has, the command is stopped and the rest is dropped.
func (f *Flow) Writer(w io.Writer) io.Writer { return &flowWriter{Flow: f, to: w} }

type flowWriter struct {
	*Flow
	to io.Writer
}

func (w *flowWriter) Write(p []byte) (int, error) {
	w.writing.Add(1)
	defer w.writing.Add(-1)
	w.written.Add(int64(len(p)))
	if _, err := w.to.Write(p); err != nil {
		w.to = io.Discard
		w.breakOff("output", err)
	}
	return len(p), nil
}

// AwaitStop gives a node that was told to stop its time, and reports whether done closed.
func (f *Flow) AwaitStop(done <-chan struct{}) bool { return f.await(done, service.StopPatience) }

const tick = 50 * time.Millisecond

// await waits for done. Time that our own slow writer takes is not held against the node.
func (f *Flow) await(done <-chan struct{}, patience time.Duration) bool {
	for before := f.written.Load(); patience > 0; {
		select {
		case <-done:
			return true
		case <-time.After(tick):
		}
		if f.writing.Load() == 0 || f.written.Load()-before > maxInFlight {
			patience -= tick
		}
	}
	return false
}
