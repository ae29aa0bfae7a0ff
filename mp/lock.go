package mp

import (
	"context"
	"errors"
	"sync/atomic"
)

// A Semaphore has permits that all ranks of a Comm share, and gives them out in the order
// in which they were asked for. A rank gives back only what it took, and must before it returns.
type Semaphore struct {
	permits *Queue[byte]
	held    atomic.Int64
}

// NewSemaphore is a collective that makes a semaphore with so many permits.
func NewSemaphore(ctx context.Context, c *Comm, permits int) (*Semaphore, error) {
	return newSemaphore(ctx, c, semaphoreCall, permits)
}

func newSemaphore(ctx context.Context, c *Comm, call callKind, permits int) (*Semaphore, error) {
	q, err := newQueue[byte](ctx, c, call, permits, permits)
	if err != nil {
		return nil, err
	}
	return &Semaphore{permits: q}, nil
}

// Acquire waits for a permit. After an error the caller has none.
func (s *Semaphore) Acquire(ctx context.Context) error {
	_, err := s.permits.Pop(ctx)
	if err == nil {
		s.held.Add(1)
		s.permits.answers.engine.permits.Add(1)
	}
	return err
}

// Release gives a permit back. It takes no context, so that it works after one has ended.
func (s *Semaphore) Release() error {
	if s.held.Add(-1) < 0 {
		s.held.Add(1)
		return errors.New("mp: this rank gives back a Lock or a permit that it does not hold")
	}
	s.permits.answers.engine.permits.Add(-1)
	return s.permits.tell(giveBack, nil)
}

// A Lock is held by one goroutine at a time, among all ranks of a Comm. It is a [Semaphore] with one permit.
type Lock struct{ one *Semaphore }

// NewLock is a collective that makes a lock.
func NewLock(ctx context.Context, c *Comm) (*Lock, error) {
	one, err := newSemaphore(ctx, c, lockCall, 1)
	if err != nil {
		return nil, err
	}
	return &Lock{one}, nil
}

// Lock waits for the lock. After an error the caller does not hold it.
func (l *Lock) Lock(ctx context.Context) error { return l.one.Acquire(ctx) }

// Unlock gives the lock back.
func (l *Lock) Unlock() error { return l.one.Release() }
