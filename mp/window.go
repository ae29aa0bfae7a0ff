package mp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
)

// A Window is an array on each rank of a Comm that all of them can read and write, while its
// owner does something else. A call's effect is in place when it returns. If it is cancelled,
// it may yet have its effect.
type Window[T Number] struct {
	comm    *Comm
	parent  *Comm // for its collectives
	lengths []int
	closed  atomic.Bool
}

// NewWindow is a collective that gives this rank's array so many zeros. Ranks may differ in that.
func NewWindow[T Number](ctx context.Context, c *Comm, length int) (*Window[T], error) {
	var problem error
	if length < 0 {
		problem = fmt.Errorf("mp: a Window cannot have %d elements", length)
	}
	what := describe[T](windowCall, nil, 0, noRoot)
	own, err := c.private(ctx, what, problem)
	if err != nil {
		return nil, err
	}
	w, memory := &Window[T]{comm: own, parent: c, lengths: make([]int, c.Size())}, bytesOf(make([]T, length))
	k := c.begin(ctx, what)
	c.engine.windows[own.id] = memory
	k.allgather(bytesOf([]int{length}), bytesOf(w.lengths))
	if err := k.end(); err != nil {
		return nil, err
	}
	return w, nil
}

// Put writes data into a rank's array, from the index at. It is not atomic.
func (w *Window[T]) Put(ctx context.Context, data []T, rank, at int) error {
	return w.access(ctx, putFrame, data, rank, at)
}

// Get fills buf from a rank's array, from the index at. It is not atomic.
func (w *Window[T]) Get(ctx context.Context, buf []T, rank, at int) error {
	return w.access(ctx, getFrame, buf, rank, at)
}

// Add atomically adds to one element of a rank's array, and returns what that was before.
func (w *Window[T]) Add(ctx context.Context, delta T, rank, at int) (T, error) {
	value := []T{delta}
	if err := w.access(ctx, addFrame, value, rank, at); err != nil {
		return 0, err
	}
	return value[0], nil
}

// Close is a collective that frees the arrays. The end of the job does so too.
func (w *Window[T]) Close(ctx context.Context) error {
	w.closed.Store(true)
	k := w.parent.begin(ctx, header{call: closeCall, tag: noRoot, extra: w.comm.id})
	if k.agree(); k.err == nil {
		w.comm.engine.windows[w.comm.id] = nil // what was cancelled may still come
	}
	return k.end()
}

func (w *Window[T]) access(ctx context.Context, kind kind, values []T, rank, at int) error {
	c, e := w.comm, w.comm.engine
	e.enter()
	defer e.mu.Unlock()
	switch err := cmp.Or(c.checkRank(rank), e.refusal(ctx)); {
	case err != nil:
		return err
	case w.closed.Load():
		return errors.New("mp: the Window is closed")
	case at < 0 || at > w.lengths[rank]-len(values):
		return fmt.Errorf("mp: %d elements from index %d are not within the %d that rank %d has in the Window", len(values), at, w.lengths[rank], rank)
	}
	t := c.prepare(elementOf[T](), bytesOf(values), rank, 0)
	defer e.recycle(t)
	t.kind, t.size, t.extra = kind, uint64(len(t.buf)), uint64(at*t.element.size())
	e.register(t)
	e.enqueue(t)
	return e.wait(ctx, t)
}

// awaitReply turns a request that has been written into the receive of its reply.
func (e *engine) awaitReply(t *transfer) {
	if t.kind == putFrame {
		t.size = 0
	}
	delete(e.pending, t.id)
	t.id |= replyBit
	t.kind, t.stage, t.peer.expected[t.id] = dataFrame, expected, t
}

func (e *engine) serveWindow(p *peer, h *header) bool {
	place, ok := e.place(h)
	switch {
	case !ok:
		return false
	case h.kind == getFrame:
		e.tell(p, header{kind: dataFrame, id: h.id | replyBit}, place)
	case h.kind == putFrame:
		e.collect(p, h, place)
	case h.size == 0 || h.size != uint64(h.element.size()):
		return false
	default:
		e.collect(p, h, make([]byte, h.size))
	}
	return true
}

// place returns the bytes of a window that a frame names.
func (e *engine) place(h *header) ([]byte, bool) {
	memory, ok := e.windows[h.comm]
	if ok && memory == nil {
		return make([]byte, h.size), true
	}
	if size := uint64(len(memory)); !ok || h.size > size || h.extra > size-h.size {
		return nil, false
	}
	return memory[h.extra:][:h.size], true
}

func (e *engine) addToWindow(t *transfer) {
	place, _ := e.place(&t.header)
	old := append([]byte(nil), place...)
	elements[t.element].ops[Sum](place, t.buf)
	e.tell(t.peer, header{kind: dataFrame, id: t.id | replyBit}, old)
}
