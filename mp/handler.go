package mp

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"
)

// helpers is what an engine knows of the things that its ranks share.
type helpers struct {
	handlers int          // of the program's
	permits  atomic.Int64 // of locks and semaphores, that it holds
	traffic  tally        // of all handlers
}

// A tally counts a rank's active messages.
type tally struct{ sent, handled atomic.Int64 }

// drain returns when every message that the ranks have sent has been handled. One count
// could miss a message that a handler sends meanwhile; two that agree cannot.
func (t *tally) drain(ctx context.Context, c *Comm, handler uint64) error {
	var before [2]int64
	for {
		now := [2]int64{t.handled.Load(), t.sent.Load()}
		k := c.begin(ctx, header{call: drainCall, tag: noRoot, extra: handler})
		k.fold(bytesOf(now[:]), add[int64])
		if err := k.end(); err != nil || now[0] == now[1] && now == before {
			return err
		}
		if now == before {
			time.Sleep(minNap) // some handler is busy
		}
		before = now
	}
}

// A Handler is a function on each rank of a Comm that runs when a message for it arrives,
// whatever that rank is doing.
type Handler[T Number] struct {
	comm   *Comm // for the messages
	parent *Comm // for Drain
	tally  *tally
	inside bool // it is the one that the function is given
}

// NewHandler is a collective that sets handle to be called, on a goroutine of its own, for
// one message at a time, in the order in which each rank sent them. data is only lent to it.
// It may use windows, but no collectives. If it returns an error, the job fails.
//
// It should send by the Handler that it is given, whose Send copies the data and never waits.
// Otherwise two ranks' handlers could wait for each other.
//
// A rank handles messages until all ranks have returned and none is left.
func NewHandler[T Number](ctx context.Context, c *Comm, handle func(h *Handler[T], from int, data []T) error) (*Handler[T], error) {
	h := new(Handler[T])
	if err := h.open(ctx, c, describe[T](handlerCall, nil, 0, noRoot), nil); err != nil {
		return nil, err
	}
	c.engine.mu.Lock()
	c.engine.handlers++
	c.engine.mu.Unlock()
	own := *h
	own.inside = true
	go h.serve(func(s Status, data []T) error { return handle(&own, s.Source, data) })
	return h, nil
}

func (h *Handler[T]) open(ctx context.Context, c *Comm, what header, problem error) (err error) {
	h.comm, err = c.private(ctx, what, problem)
	h.comm.lasting, h.parent, h.tally = true, c, new(tally)
	return err
}

func (h *Handler[T]) serve(handle func(Status, []T) error) {
	e, ctx := h.comm.engine, context.Background()
	var buf []T
	for {
		s, err := h.comm.probe(ctx, AnySource, AnyTag, true)
		if err != nil {
			return // the job is over
		}
		buf = slices.Grow(buf[:0], s.Count)[:s.Count]
		if _, err = Recv(ctx, h.comm, buf, s.Source, s.Tag); err == nil {
			err = handle(s, buf)
		}
		if err != nil {
			e.enter()
			e.fail(&RankError{e.rank, fmt.Sprintf("failed in a handler: %v", err)})
			e.mu.Unlock()
			return
		}
		h.tally.handled.Add(1)
		e.traffic.handled.Add(1)
	}
}

// Send has a rank's handler called with data. It returns as [Send] does, except that a
// message which has been started is delivered even if ctx ends.
func (h *Handler[T]) Send(ctx context.Context, data []T, to int) error {
	if h.inside {
		data = slices.Clone(data)
	}
	_, err := h.send(ctx, data, to, 0, !h.inside)
	return err
}

// send without wait keeps data, which must not change.
func (h *Handler[T]) send(ctx context.Context, data []T, to, tag int, wait bool) (started bool, err error) {
	e := h.comm.engine
	e.enter()
	defer e.mu.Unlock()
	t, err := h.comm.startSend(ctx, elementOf[T](), bytesOf(data), to, tag, false)
	if err != nil {
		return false, err
	}
	h.tally.sent.Add(1)
	e.traffic.sent.Add(1)
	if !wait && t.stage != done {
		t.orphan = true
		return true, nil
	}
	defer e.recycle(t)
	return true, e.wait(ctx, t)
}

// Drain is a collective that returns once all messages sent so far have been handled, and
// also those that their handlers sent.
func (h *Handler[T]) Drain(ctx context.Context) error { return h.tally.drain(ctx, h.parent, h.comm.id) }
