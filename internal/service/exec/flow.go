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

// A flow watches a command's input and output at the root.
type flow struct {
	fail    context.CancelCauseFunc
	broken  atomic.Pointer[error]
	writing atomic.Int32
	written atomic.Int64
}

func (f *flow) breakOff(side string, err error) {
	err = service.Failure{Err: fmt.Errorf("%s: %w", side, err)}
	f.broken.CompareAndSwap(nil, &err)
	f.fail(err)
}

// feed passes on the input in pieces, and reports whether it reached the end. If
// reading fails it stops the command, which must not mistake that for the end.
func (f *flow) feed(stdin io.Reader, send func([]byte) error) bool {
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

// writer never fails: once w has, the command is stopped and the rest is dropped.
func (f *flow) writer(w io.Writer) io.Writer { return &flowWriter{flow: f, to: w} }

type flowWriter struct {
	*flow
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

const tick = 50 * time.Millisecond

// await waits for done. Time that our own slow writer takes is not held against the node.
func (f *flow) await(done <-chan struct{}, patience time.Duration) bool {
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
