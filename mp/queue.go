package mp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
)

// ErrClosed is what a [Queue] gives once it is closed and, for Pop, empty.
var ErrClosed = errors.New("mp: the Queue is closed")

// What a rank asks of a queue's keeper, in the low bits of a tag. The others hold its ticket.
const (
	push = iota
	pop
	tryPop
	giveBack
	withdraw
	closeQueue
	verbs = 8
)

// What the keeper answers, likewise.
const (
	granted = iota
	nothing
	closed
)

// A Queue holds items for all ranks of a Comm, first in, first out. Rank 0 keeps it, in a handler.
type Queue[T Number] struct {
	requests Handler[T]
	answers  *Comm
	tickets  atomic.Uint32
}

// NewQueue is a collective that makes a queue with room for so many items. An item is a slice of any length.
func NewQueue[T Number](ctx context.Context, c *Comm, capacity int) (*Queue[T], error) {
	return newQueue[T](ctx, c, queueCall, capacity, 0)
}

func newQueue[T Number](ctx context.Context, c *Comm, call callKind, capacity, tokens int) (q *Queue[T], err error) {
	what := describe[T](call, nil, 0, noRoot)
	if what.extra = uint64(capacity); capacity < 1 {
		err = fmt.Errorf("mp: %v needs room for at least 1, not %d", call, capacity)
	}
	q = new(Queue[T])
	if err := q.requests.open(ctx, c, what, err); err != nil {
		return nil, err
	}
	if q.answers, err = c.private(ctx, what, nil); err != nil {
		return nil, err
	}
	if q.answers.lasting = true; c.rank == 0 {
		k := &keeper[T]{answers: q.answers, capacity: capacity, tokens: tokens}
		go q.requests.serve(k.handle)
	}
	return q, nil
}

// Push adds a copy of item, and waits while the queue is full. If ctx ends first, it may yet be added.
func (q *Queue[T]) Push(ctx context.Context, item []T) error {
	_, _, err := q.ask(ctx, push, item)
	return err
}

// Pop takes the oldest item, and waits while there is none. If ctx ends first, an item that
// was on its way goes back to the front, a moment later.
func (q *Queue[T]) Pop(ctx context.Context) ([]T, error) {
	item, _, err := q.ask(ctx, pop, nil)
	return item, err
}

// TryPop is Pop without waiting for an item. It reports whether there was one.
func (q *Queue[T]) TryPop(ctx context.Context) ([]T, bool, error) { return q.ask(ctx, tryPop, nil) }

// Close ends pushing, for all ranks. Any one may call it. The items that are left can still be taken.
func (q *Queue[T]) Close(ctx context.Context) error {
	_, _, err := q.ask(ctx, closeQueue, nil)
	return err
}

func (q *Queue[T]) ask(ctx context.Context, verb int, item []T) ([]T, bool, error) {
	ticket := int(q.tickets.Add(1) * verbs & math.MaxInt32)
	if started, err := q.requests.send(ctx, item, 0, ticket+verb, true); !started {
		return nil, false, err
	}
	item, verdict, err := q.answer(ctx, ticket)
	if err != nil && ctx.Err() != nil {
		q.retract(ticket, verb)
	}
	if verdict == closed {
		err = ErrClosed
	}
	return item, err == nil && verdict == granted, err
}

// answer receives the keeper's verdict and, as a message of its own if there is one, the item.
func (q *Queue[T]) answer(ctx context.Context, ticket int) (item []T, verdict int, err error) {
	var head [2]int
	if _, err := Recv(ctx, q.answers, head[:], 0, ticket); err != nil {
		return nil, nothing, err
	}
	if item = make([]T, head[1]); len(item) > 0 { // it is on its way, and must not be lost
		_, err = Recv(context.WithoutCancel(ctx), q.answers, item, 0, ticket+1)
	}
	return item, head[0], err
}

// retract takes a request back, and returns what it may have been granted meanwhile.
func (q *Queue[T]) retract(ticket, verb int) {
	traffic := &q.answers.engine.traffic
	traffic.sent.Add(1) // so that the job does not end meanwhile
	_ = q.tell(ticket+withdraw, nil)
	go func() {
		defer traffic.handled.Add(1)
		if item, verdict, err := q.answer(context.Background(), ticket); err == nil && verdict == granted && (verb == pop || verb == tryPop) {
			_ = q.tell(giveBack, item)
		}
	}()
}

// tell asks for what has no answer. It fails only if the job has.
func (q *Queue[T]) tell(tag int, item []T) error {
	_, err := q.requests.send(context.Background(), item, 0, tag, false)
	return err
}

// A keeper is a queue's state. Each request that has a ticket of its own gets exactly one answer.
type keeper[T Number] struct {
	answers          *Comm
	capacity         int
	tokens           int // empty items that it begins with
	items            [][]T
	pushers, poppers []waiter[T]
	closed           bool
	err              error
}

type waiter[T Number] struct {
	rank, ticket int
	item         []T
}

func (k *keeper[T]) handle(s Status, item []T) error {
	w := waiter[T]{s.Source, s.Tag / verbs * verbs, slices.Clone(item)}
	switch verb := s.Tag % verbs; {
	case verb == push:
		k.pushers = append(k.pushers, w)
	case verb == tryPop && len(k.items) == 0 && !k.closed:
		k.answer(w, nothing, nil)
	case verb == pop || verb == tryPop:
		k.poppers = append(k.poppers, w)
	case verb == giveBack:
		k.items = slices.Insert(k.items, 0, w.item)
	case verb == withdraw:
		k.pushers, k.poppers = k.dismiss(k.pushers, w), k.dismiss(k.poppers, w)
	case verb == closeQueue:
		k.closed = true
		k.answer(w, granted, nil)
	}
	for k.step() {
		if k.err != nil {
			break
		}
	}
	return k.err
}

func (k *keeper[T]) step() bool {
	switch pushing, popping := len(k.pushers) > 0, len(k.poppers) > 0; {
	case pushing && k.closed:
		k.answer(shift(&k.pushers), closed, nil)
	case pushing && len(k.items)+k.tokens < k.capacity:
		w := shift(&k.pushers)
		k.items = append(k.items, w.item)
		k.answer(w, granted, nil)
	case popping && k.tokens > 0:
		k.tokens--
		k.answer(shift(&k.poppers), granted, nil)
	case popping && len(k.items) > 0:
		k.answer(shift(&k.poppers), granted, shift(&k.items))
	case popping && k.closed:
		k.answer(shift(&k.poppers), closed, nil)
	default:
		return false
	}
	return true
}

func shift[E any](queue *[]E) E {
	first := (*queue)[0]
	clear((*queue)[:1])
	*queue = (*queue)[1:]
	return first
}

func (k *keeper[T]) dismiss(waiters []waiter[T], w waiter[T]) []waiter[T] {
	i := slices.IndexFunc(waiters, func(other waiter[T]) bool { return other.rank == w.rank && other.ticket == w.ticket })
	if i < 0 {
		return waiters
	}
	k.answer(w, nothing, nil)
	return slices.Delete(waiters, i, i+1)
}

func (k *keeper[T]) answer(w waiter[T], verdict int, item []T) {
	ctx := context.Background()
	if k.err = cmp.Or(k.err, Send(ctx, k.answers, []int{verdict, len(item)}, w.rank, w.ticket)); len(item) > 0 {
		k.err = cmp.Or(k.err, Send(ctx, k.answers, item, w.rank, w.ticket+1))
	}
}
