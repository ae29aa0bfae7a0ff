package mp

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
)

func TestHandlersRunWhileTheRankDoesNot(t *testing.T) {
	eachWay(t, 2, func(ctx context.Context, c *Comm) error {
		got := make(chan []float32, 2)
		h, err := NewHandler(ctx, c, func(_ *Handler[float32], from int, data []float32) error {
			got <- append([]float32{float32(from)}, data...)
			return nil
		})
		must(t, err)
		for _, want := range [][]float32{{1, 2.5}, append([]float32{1}, input[float32](1, 0, maxEager)...)} {
			if c.Rank() == 1 {
				must(t, h.Send(ctx, want[1:], 0))
			} else if !slices.Equal(<-got, want) {
				t.Error("the handler got something else")
			}
		}
		return nil
	})
}

func TestDrainAndTheEndWaitForWhatHandlersSend(t *testing.T) {
	const ranks, hops = 3, 50
	for layout := range layouts {
		var calls atomic.Int64
		must(t, runOnNodes(t.Context(), place(layout, ranks), func(ctx context.Context, c *Comm) error {
			h, err := NewHandler(ctx, c, func(h *Handler[int], _ int, left []int) error {
				if calls.Add(1); left[0] == 1 {
					return nil
				}
				return h.Send(ctx, []int{left[0] - 1}, (c.Rank()+1)%ranks)
			})
			must(t, err)
			must(t, errors.Join(h.Send(ctx, []int{hops}, 0), h.Drain(ctx)))
			if calls.Load() != ranks*hops {
				t.Errorf("Drain returned after %d calls", calls.Load())
			}
			return errors.Join(c.Barrier(ctx), h.Send(ctx, []int{hops}, 0))
		}))
		if calls.Load() != 2*ranks*hops {
			t.Errorf("the job ended after %d calls", calls.Load())
		}
	}
}

func TestAHandlersErrorEndsTheJob(t *testing.T) {
	wantError(t, RunLocal(t.Context(), 2, func(ctx context.Context, c *Comm) error {
		h, err := NewHandler(ctx, c, func(*Handler[int], int, []int) error { return errors.New("no such cell") })
		if err != nil {
			return err
		}
		return h.Send(ctx, nil, 1)
	}), "rank 1 failed in a handler: no such cell")
}

func TestWindows(t *testing.T) {
	const ranks, long, adds = 3, 50_000, 40
	eachWay(t, ranks, func(ctx context.Context, c *Comm) error {
		w, err := NewWindow[float64](ctx, c, long+1+c.Rank())
		must(t, err)
		must(t, w.Put(ctx, input[float64](1, c.Rank(), long), (c.Rank()+1)%ranks, 1))
		own, all := make([]float64, adds), make([]float64, ranks*adds)
		for i := range own {
			own[i], err = w.Add(ctx, 0.5, 1, 0)
			must(t, err)
		}
		must(t, Allgather(ctx, c, own, all))
		if slices.Sort(all); len(slices.Compact(all)) != ranks*adds || all[len(all)-1] != 0.5*(ranks*adds-1) {
			t.Errorf("the adds saw %v", all)
		}
		for rank := range ranks {
			got := make([]float64, long)
			if must(t, w.Get(ctx, got, rank, 1)); !slices.Equal(got, input[float64](1, (rank+ranks-1)%ranks, long)) {
				t.Errorf("rank %d's array is wrong", rank)
			}
		}
		must(t, errors.Join(w.Get(ctx, own[:2], 2, long+1), w.Put(ctx, nil, 0, 0)))
		wantError(t, w.Get(ctx, own[:2], 1, long+1), "not within the 50002 that rank 1 has")
		wantError(t, w.Put(ctx, own, 0, -1), "not within")
		wantError(t, w.Put(ctx, own, ranks, 0), "no rank 3")
		must(t, w.Close(ctx))
		wantError(t, w.Put(ctx, own, 0, 0), "closed")
		return nil
	})
}

func TestALockGuardsAWindow(t *testing.T) {
	const ranks, turns = 4, 15
	eachWay(t, ranks, func(ctx context.Context, c *Comm) error {
		w, err := NewWindow[int](ctx, c, 1)
		must(t, err)
		lock, err := NewLock(ctx, c)
		must(t, err)
		count := []int{0}
		for range turns {
			must(t, errors.Join(lock.Lock(ctx), w.Get(ctx, count, 2, 0)))
			must(t, errors.Join(w.Put(ctx, []int{count[0] + 1}, 2, 0), lock.Unlock()))
		}
		if must(t, errors.Join(c.Barrier(ctx), w.Get(ctx, count, 2, 0))); count[0] != ranks*turns {
			t.Errorf("the count is %d", count[0])
		}
		wantError(t, lock.Unlock(), "does not hold")
		return nil
	})
}

func TestASemaphoreHasItsPermitsAndNoMore(t *testing.T) {
	eachWay(t, 3, func(ctx context.Context, c *Comm) error {
		s, err := NewSemaphore(ctx, c, 2)
		if must(t, err); c.Rank() < 2 {
			must(t, s.Acquire(ctx))
			return errors.Join(c.Barrier(ctx), c.Barrier(ctx), s.Release())
		}
		must(t, c.Barrier(ctx))
		if err := s.Acquire(asleep(ctx, c)); !errors.Is(err, context.Canceled) {
			t.Errorf("asking for a third permit gave %v", err)
		}
		return errors.Join(c.Barrier(ctx), s.Acquire(ctx), s.Acquire(ctx), s.Release(), s.Release())
	})
}

func TestReturningWithALockEndsTheJob(t *testing.T) {
	wantError(t, RunLocal(t.Context(), 2, func(ctx context.Context, c *Comm) error {
		lock, err := NewLock(ctx, c)
		if err != nil {
			return err
		}
		return lock.Lock(ctx)
	}), "while it held a Lock")
}

// Rank 1 pushes, and the others pop, cancelling every other try while it is under way.
func TestAQueueGivesEachItemOnce(t *testing.T) {
	const items = 100
	item := func(i int) []int { return slices.Repeat([]int{i}, 1+i%3*5000) }
	eachWay(t, 3, func(ctx context.Context, c *Comm) error {
		q, err := NewQueue[int](ctx, c, 4)
		must(t, err)
		seen := make([]int, items)
		note := func(got []int, err error) error {
			if err == nil && slices.Equal(got, item(got[0])) {
				seen[got[0]]++
			}
			return err
		}
		if c.Rank() == 1 {
			for i := range items {
				must(t, q.Push(ctx, item(i)))
			}
			must(t, q.Close(ctx))
			err = q.Push(ctx, nil)
		}
		for err == nil {
			hasty, cancel := context.WithCancel(ctx)
			go cancel()
			_ = note(q.Pop(hasty))
			err = note(q.Pop(ctx))
		}
		if !errors.Is(err, ErrClosed) {
			return err
		}
		// An item that a cancelled Pop gives back may come after the others have stopped.
		for total := make([]int, items); slices.Min(total) == 0; {
			_ = note(q.Pop(ctx))
			copy(total, seen)
			if must(t, Allreduce(ctx, c, total, Sum)); slices.Max(total) > 1 {
				t.Errorf("items were taken so often: %v", total)
			}
		}
		return nil
	})
}

func TestAQueueKeepsOrderAndItsCapacity(t *testing.T) {
	eachWay(t, 2, func(ctx context.Context, c *Comm) error {
		q, err := NewQueue[byte](ctx, c, 2)
		if must(t, err); c.Rank() == 0 {
			return nil
		}
		must(t, errors.Join(q.Push(ctx, []byte("first")), q.Push(ctx, nil)))
		wantError(t, q.Push(asleep(ctx, c), []byte("third")), "context canceled")
		for i, want := range []string{"first", "", ""} {
			if got, ok, err := q.TryPop(ctx); string(got) != want || ok != (i < 2) || err != nil {
				t.Errorf("try %d gave %q, %v, %v", i, got, ok, err)
			}
		}
		return nil
	})
}

// Each handler sends to the other's and to its own: long messages, and more short ones than there is credit for.
func TestHandlersDoNotWaitForEachOther(t *testing.T) {
	for length, count := range map[int]int{maxEager + 1: 1, maxEager / 16: 20} {
		var calls atomic.Int64
		want := input[int8](1, 0, length)
		eachWay(t, 2, func(ctx context.Context, c *Comm) error {
			h, err := NewHandler(ctx, c, func(h *Handler[int8], _ int, data []int8) (err error) {
				if len(data) > 0 {
					if slices.Equal(data, want) {
						calls.Add(1)
					}
					return nil
				}
				data = slices.Clone(want)
				defer clear(data)
				for range count {
					err = errors.Join(err, h.Send(ctx, data, 1-c.Rank()), h.Send(ctx, data, c.Rank()))
				}
				return err
			})
			must(t, err)
			return h.Send(ctx, nil, c.Rank())
		})
		if calls.Load() != int64(8*count) {
			t.Errorf("%d messages of %d bytes came whole, of %d", calls.Load(), length, 8*count)
		}
	}
}
