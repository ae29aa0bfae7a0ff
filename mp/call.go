package mp

import (
	"context"
	"errors"
	"fmt"
)

// A callKind names a collective.
type callKind uint8

const (
	barrierCall callKind = iota + 1
	broadcastCall
	reduceCall
	allreduceCall
	scanCall
	gatherCall
	allgatherCall
	scatterCall
	allToAllCall
	splitCall
	handlerCall
	drainCall
	windowCall
	closeCall
	lockCall
	semaphoreCall
	queueCall
)

var callNames = [256]string{
	barrierCall: "Barrier", broadcastCall: "Broadcast", reduceCall: "Reduce", allreduceCall: "Allreduce", scanCall: "Scan",
	gatherCall: "Gather", allgatherCall: "Allgather", scatterCall: "Scatter", allToAllCall: "AllToAll", splitCall: "Split",
	handlerCall: "NewHandler", drainCall: "Drain", windowCall: "NewWindow", closeCall: "Close",
	lockCall: "NewLock", semaphoreCall: "NewSemaphore", queueCall: "NewQueue",
}

func (k callKind) String() string { return callNames[k] }

const noRoot = -1

// A call is a collective under way, and holds engine.mu. After an error, its steps do nothing.
type call struct {
	*Comm
	ctx    context.Context
	what   header
	number uint64
	owner  bool // of the Comm's scratch
	err    error
}

func (c *Comm) begin(ctx context.Context, what header) call {
	e := c.engine
	e.enter()
	c.calls++
	what.comm = c.id
	k := call{Comm: c, ctx: ctx, what: what, number: c.calls, owner: !c.busy, err: e.refusal(ctx)}
	if c.busy {
		k.number--
		k.check(errors.New("mp: two goroutines are in collectives on one Comm: give each its own, from Split"))
	}
	if len(e.broken) > 0 {
		if b, ok := e.broken[c.id]; ok && k.number >= b.from {
			k.check(b.why)
		}
	}
	c.busy = true
	return k
}

func (k *call) check(problem error) {
	if k.err == nil {
		k.err = problem
	}
}

func (k *call) end() error {
	e := k.engine
	defer e.mu.Unlock()
	if k.owner {
		k.busy = false
	}
	if k.err == nil {
		return nil
	}
	why := k.err
	if !errors.Is(why, ErrMismatch) { // which names its ranks
		why = fmt.Errorf("mp: rank %d gave up %v: %s", e.rank, k.what.call, why.Error())
	}
	e.breakComm(k.id, k.number, why)
	return k.err
}

// spare returns one of two buffers that last until the next call.
func (k *call) spare(which, size int) []byte {
	if k.err != nil || size > maxKept {
		return make([]byte, size)
	}
	if cap(k.scratch[which]) < size {
		k.scratch[which] = make([]byte, size)
	}
	return k.scratch[which][:size]
}

func (k *call) transfer(buf []byte, rank int) *transfer {
	t := k.engine.transfer()
	t.header, t.peer, t.buf, t.number, t.lasting = k.what, k.engine.peer(k.members[rank]), buf, k.number, k.lasting
	return t
}

func (k *call) startSend(data []byte, to int, combine combiner) *transfer {
	if k.err != nil {
		return nil
	}
	t := k.transfer(data, to)
	t.combine = combine
	k.engine.send(t)
	return t
}

func (k *call) startRecv(buf []byte, from int, combine combiner) *transfer {
	if k.err != nil {
		return nil
	}
	t := k.transfer(buf, from)
	t.combine = combine
	k.engine.post(t)
	return t
}

func (k *call) await(t *transfer) {
	if t == nil {
		return
	}
	if k.err == nil {
		k.err = k.engine.wait(k.ctx, t)
	} else if t.stage != done {
		k.engine.abandon(t, k.err)
	}
	k.engine.recycle(t)
}

func (k *call) send(data []byte, to int, combine combiner) { k.await(k.startSend(data, to, combine)) }

func (k *call) recv(buf []byte, from int, combine combiner) { k.await(k.startRecv(buf, from, combine)) }

// shift sends to one rank while it receives from another.
func (k *call) shift(data []byte, to int, buf []byte, from int, combine combiner) {
	sent := k.startSend(data, to, combine)
	k.recv(buf, from, combine)
	k.await(sent)
}

// swap sends data to one rank, and then folds into it what another sends.
func (k *call) swap(data []byte, to, from int, combine combiner) {
	sent := k.startSend(data, to, combine)
	if sent == nil || sent.stage == done || len(data) == 0 {
		k.recv(data, from, combine)
		k.await(sent)
		return
	}
	theirs := k.spare(1, len(data))
	k.recv(theirs, from, nil)
	if k.await(sent); k.err == nil {
		combine(data, theirs)
	}
}
