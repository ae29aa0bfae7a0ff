package mp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
)

// A receive or a probe takes these in place of a rank and a tag.
const (
	AnySource = math.MinInt32 // not -1, which a slip such as rank-1 gives
	AnyTag    = math.MinInt32 + 1
)

// A Status describes a message.
type Status struct {
	Source, Tag int
	Count       int // of its elements
}

// Send sends data to a rank, with a tag from 0 to 2³¹-1. It returns once data may be changed:
// for a short message, usually at once, and for a long one, when the rank receives it.
// If ctx ends first, the message is withdrawn, unless it has begun to be delivered.
func Send[T Number](ctx context.Context, c *Comm, data []T, to, tag int) error {
	return c.send(ctx, elementOf[T](), bytesOf(data), to, tag, false)
}

// SendSync is Send, but returns only once a receive has taken the message.
func SendSync[T Number](ctx context.Context, c *Comm, data []T, to, tag int) error {
	return c.send(ctx, elementOf[T](), bytesOf(data), to, tag, true)
}

// Recv receives a message into the start of buf. A message of another type, or one longer
// than buf, is dropped with an error. If ctx ends first, no message is lost.
func Recv[T Number](ctx context.Context, c *Comm, buf []T, from, tag int) (Status, error) {
	return c.recv(ctx, elementOf[T](), bytesOf(buf), from, tag)
}

// SendRecv sends data to one rank while it receives from another, or the same, into buf.
// Ranks that all Send before they Recv may wait for each other; with SendRecv they cannot.
func SendRecv[T Number](ctx context.Context, c *Comm, data []T, to int, buf []T, from, tag int) (Status, error) {
	e, element := c.engine, elementOf[T]()
	if err := cmp.Or(c.checkSend(to, tag), c.checkRecv(from, tag), checkApart(bytesOf(data), bytesOf(buf))); err != nil {
		return Status{}, err
	}
	e.enter()
	defer e.mu.Unlock()
	if err := e.refusal(ctx); err != nil {
		return Status{}, err
	}
	r, s := c.prepare(element, bytesOf(buf), from, tag), c.prepare(element, bytesOf(data), to, tag)
	e.post(r)
	e.send(s)
	status, err := c.await(ctx, r)
	if s.stage != done && err != nil && !errors.Is(err, ErrMismatch) { // after which its receiver still waits
		e.abandon(s, err)
	}
	_, unsent := c.await(ctx, s)
	return status, cmp.Or(err, unsent)
}

// Probe waits for a message and describes it, but leaves it to be received.
func (c *Comm) Probe(ctx context.Context, from, tag int) (Status, error) {
	return c.probe(ctx, from, tag, false)
}

// TryProbe is Probe without the wait. It reports whether there is such a message.
func (c *Comm) TryProbe(from, tag int) (Status, bool, error) {
	e := c.engine
	e.enter()
	defer e.mu.Unlock()
	if err := cmp.Or(c.checkRecv(from, tag), e.failure); err != nil {
		return Status{}, false, err
	}
	t := c.prepare(0, nil, from, tag)
	defer e.recycle(t)
	e.look()
	if m := e.find(t); m != nil {
		return c.status(m), true, nil
	}
	return Status{}, false, nil
}

func (c *Comm) probe(ctx context.Context, from, tag int, patient bool) (Status, error) {
	e := c.engine
	e.enter()
	defer e.mu.Unlock()
	if err := cmp.Or(c.checkRecv(from, tag), e.refusal(ctx)); err != nil {
		return Status{}, err
	}
	t := c.prepare(0, nil, from, tag)
	if m := e.find(t); m != nil {
		e.show(t, m)
	} else {
		t.stage, t.patient, e.probes = posted, patient, append(e.probes, t)
	}
	return c.await(ctx, t)
}

func (c *Comm) send(ctx context.Context, element element, data []byte, to, tag int, sync bool) error {
	e := c.engine
	e.enter()
	defer e.mu.Unlock()
	t, err := c.startSend(ctx, element, data, to, tag, sync)
	if err == nil {
		err = e.wait(ctx, t)
		e.recycle(t)
	}
	return err
}

func (c *Comm) recv(ctx context.Context, element element, buf []byte, from, tag int) (Status, error) {
	c.engine.enter()
	defer c.engine.mu.Unlock()
	t, err := c.startRecv(ctx, element, buf, from, tag)
	if err != nil {
		return Status{}, err
	}
	return c.await(ctx, t)
}

func (c *Comm) startSend(ctx context.Context, element element, data []byte, to, tag int, sync bool) (*transfer, error) {
	if err := c.checkSend(to, tag); err != nil {
		return nil, err
	}
	if err := c.engine.refusal(ctx); err != nil {
		return nil, err
	}
	t := c.prepare(element, data, to, tag)
	t.sync = sync
	c.engine.send(t)
	return t, nil
}

func (c *Comm) startRecv(ctx context.Context, element element, buf []byte, from, tag int) (*transfer, error) {
	if err := c.checkRecv(from, tag); err != nil {
		return nil, err
	}
	if err := c.engine.refusal(ctx); err != nil {
		return nil, err
	}
	t := c.prepare(element, buf, from, tag)
	c.engine.post(t)
	return t, nil
}

func (c *Comm) prepare(element element, buf []byte, rank, tag int) *transfer {
	t := c.engine.transfer()
	t.element, t.comm, t.tag, t.buf, t.lasting = element, c.id, int32(tag), buf, c.lasting
	if rank != AnySource {
		t.peer = c.engine.peer(c.members[rank])
	}
	return t
}

// await is the last use of a transfer.
func (c *Comm) await(ctx context.Context, t *transfer) (status Status, err error) {
	if err = c.engine.wait(ctx, t); t.kind != 0 {
		status = c.status(t)
	}
	c.engine.recycle(t)
	return status, err
}

func (c *Comm) status(t *transfer) Status {
	source := t.peer.rank
	if c.ranks != nil {
		source = c.ranks[source]
	}
	return Status{source, int(t.tag), int(t.size) / t.element.size()}
}

func (c *Comm) checkSend(to, tag int) error {
	if tag < 0 || tag > math.MaxInt32 {
		return fmt.Errorf("mp: tag %d is not from 0 to %d", tag, math.MaxInt32)
	}
	return c.checkRank(to)
}

func (c *Comm) checkRecv(from, tag int) error {
	if from == AnySource {
		from = 0
	}
	if tag == AnyTag {
		tag = 0
	}
	return c.checkSend(from, tag)
}
