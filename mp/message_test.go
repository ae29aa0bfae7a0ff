package mp

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

// must ends a rank's program, and so the job.
func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
		runtime.Goexit()
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one with %q", err, words)
	}
}

func receive[T Number](ctx context.Context, t *testing.T, c *Comm, from, tag int, want []T) Status {
	t.Helper()
	buf := make([]T, len(want)+1)
	s, err := Recv(ctx, c, buf, from, tag)
	if must(t, err); !slices.Equal(buf[:s.Count], want) {
		t.Errorf("rank %d got a wrong message, %+v, in place of %d elements", c.Rank(), s, len(want))
	}
	return s
}

// until waits for something to hold of a rank's engine.
func until(c *Comm, holds func(*engine) bool) {
	for {
		c.engine.mu.Lock()
		ok := holds(c.engine)
		c.engine.mu.Unlock()
		if ok {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

// edges are lengths in bytes around which messages change their way.
var edges = []int{0, 1, 8, 72, 73, 2000, 2001, firstRead, 16<<10 - 48, minDirect - 1, minDirect, maxEager, maxEager + 1, 3<<19 + 5}

func TestMessagesArriveWholeAndInOrder(t *testing.T) {
	var messages [][]int8
	for i, length := range slices.Concat(edges, edges[:10]) {
		messages = append(messages, input[int8](uint64(i), 0, length))
	}
	for _, to := range []int{0, 1} {
		eachWay(t, 2, func(ctx context.Context, c *Comm) error {
			var sends []*Request
			for tag, message := range messages {
				if c.Rank() == 0 {
					sends = append(sends, StartSend(c, message, to, tag))
				}
			}
			for tag, message := range messages {
				if c.Rank() != to {
					break
				}
				if s := receive(ctx, t, c, []int{0, AnySource}[tag%2], AnyTag, message); s != (Status{0, tag, len(message)}) {
					t.Errorf("message %d has the status %+v", tag, s)
				}
			}
			return WaitAll(ctx, sends...)
		})
	}
}

func TestTagsSelectAndProbesLeave(t *testing.T) {
	type kelvin float32
	eachWay(t, 2, func(ctx context.Context, c *Comm) error {
		if c.Rank() == 0 {
			return WaitAll(ctx, StartSend(c, []kelvin{1}, 1, 1), StartSend(c, make([]complex128, maxEager), 1, 2), StartSend(c, []kelvin{3, 4}, 1, 3))
		}
		if s, err := c.Probe(ctx, AnySource, 3); err != nil || s != (Status{0, 3, 2}) {
			t.Errorf("probe: %+v, %v", s, err)
		}
		if s, ok, err := c.TryProbe(0, 2); err != nil || !ok || s.Count != maxEager {
			t.Errorf("probe: %+v, %v, %v", s, ok, err)
		}
		receive(ctx, t, c, 0, 3, []float32{3, 4})
		receive(ctx, t, c, 0, AnyTag, []kelvin{1})
		receive(ctx, t, c, 0, 2, make([]complex128, maxEager))
		if _, ok, err := c.TryProbe(AnySource, AnyTag); ok || err != nil {
			t.Errorf("a message is left: %v", err)
		}
		return nil
	})
}

func TestSynchronousSendWaitsForTheReceive(t *testing.T) {
	eachWay(t, 2, func(ctx context.Context, c *Comm) error {
		if c.Rank() == 1 {
			must(t, errors.Join(c.Barrier(ctx), c.Barrier(ctx)))
			receive(ctx, t, c, 0, 0, []int{7})
			receive[int](ctx, t, c, 0, 0, nil)
			return nil
		}
		r := StartSendSync(c, []int{7}, 1, 0)
		if must(t, c.Barrier(ctx)); r.Done() {
			t.Error("the send ended before its receive began")
		}
		for must(t, c.Barrier(ctx)); !r.Done(); {
			runtime.Gosched()
		}
		return errors.Join(WaitAll(ctx, r), SendSync[int](ctx, c, nil, 1, 0))
	})
}

func TestAFloodStaysWithItsSender(t *testing.T) {
	const length, offers = 2000, 50
	count := maxCredit/(length*8+messageCost) + offers + 100
	data := input[int64](1, 0, count+length)
	eachWay(t, 2, func(ctx context.Context, c *Comm) error {
		if c.Rank() == 0 {
			until(c, func(e *engine) bool { e.peer(1).offers = maxOffers - offers; return true })
			sends := make([]*Request, count)
			for i := range sends {
				sends[i] = StartSend(c, data[i:i+length], 1, i)
			}
			return WaitAll(ctx, sends...)
		}
		until(c, func(e *engine) bool { return e.arrived >= uint64(count-100) })
		until(c, func(e *engine) bool {
			if e.arrived > uint64(count-100) || e.peers[0].spent > maxCredit {
				t.Errorf("the receiver holds %d messages, and %d bytes", e.arrived, e.peers[0].spent)
			}
			return true
		})
		for i := range count {
			if s := receive(ctx, t, c, 0, AnyTag, data[i:i+length]); s.Tag != i {
				return fmt.Errorf("message %d came as number %d", s.Tag, i)
			}
		}
		return nil
	})
}

func TestManyGoroutinesShareARank(t *testing.T) {
	eachWay(t, 3, func(ctx context.Context, c *Comm) error {
		var group errgroup.Group
		for tag := range 8 {
			own, err := c.Split(ctx, 0, 0)
			must(t, err)
			group.Go(func() error {
				random, next, before := rand.New(rand.NewPCG(1, uint64(tag))), (c.Rank()+1)%3, (c.Rank()+2)%3
				for round := range uint64(20) {
					length := random.IntN(1 << random.IntN(15))
					got, sum := make([]int, length), []int{tag}
					_, err := SendRecv(ctx, c, input[int](round, c.Rank(), length), next, got, before, tag)
					if err = errors.Join(err, Allreduce(ctx, own, sum, Sum)); err != nil || sum[0] != 3*tag || !slices.Equal(got, input[int](round, before, length)) {
						return fmt.Errorf("goroutine %d is wrong in round %d: %w", tag, round, err)
					}
				}
				return nil
			})
		}
		return group.Wait()
	})
}

func TestSteadyTrafficAllocatesNothing(t *testing.T) {
	for _, length := range []int{1, 1000, maxEager/8 + 1} {
		eachWay(t, 2, func(ctx context.Context, c *Comm) error {
			const runs = 100
			out, in, other := make([]float64, length), make([]float64, length), 1-c.Rank()
			step := func() {
				r := StartRecv(c, in, other, 0)
				unsent := Send(ctx, c, out, other, 0)
				_, err := r.Wait(ctx)
				_, swapped := SendRecv(ctx, c, out, other, in, other, 1)
				if unsent != nil || err != nil || swapped != nil || Allreduce(ctx, c, in, Sum) != nil {
					t.Error("a step failed")
				}
			}
			if c.Rank() == 1 {
				for range runs + 1 {
					step()
				}
			} else if n := testing.AllocsPerRun(runs, step); n != 0 {
				t.Errorf("%d elements: %v allocations a step", length, n)
			}
			return nil
		})
	}
}

func TestBadArgumentsAreRefused(t *testing.T) {
	eachWay(t, 2, func(ctx context.Context, c *Comm) error {
		data := []int{1, 2}
		wantError(t, Send(ctx, c, data, 2, 0), "no rank 2")
		wantError(t, Send(ctx, c, data, AnySource, 0), "no rank")
		wantError(t, Send(ctx, c, data, 0, AnyTag), "tag")
		wantError(t, WaitAll(ctx, StartRecv(c, data, -1, 0), StartRecv(c, data, 0, 0)), "no rank -1")
		_, err := c.Probe(ctx, 0, -1)
		wantError(t, err, "tag -1")
		_, err = SendRecv(ctx, c, data, 0, data[1:], 0, 0)
		wantError(t, err, "overlap")
		return c.Barrier(ctx)
	})
	wantError(t, RunLocal(t.Context(), 0, nil), "0 ranks")
}

func TestAMessageThatDoesNotFitIsDropped(t *testing.T) {
	for _, length := range []int{3, maxEager} {
		eachWay(t, 2, func(ctx context.Context, c *Comm) error {
			if c.Rank() == 0 {
				for range 2 {
					if err := Send(ctx, c, input[int64](1, 0, length), 1, 0); errors.Is(err, ErrMismatch) != (length > 3) {
						t.Errorf("sending %d: %v", length, err)
					}
				}
				return Send(ctx, c, []int{5}, 1, 0)
			}
			short, other := make([]int64, length-1), make([]float64, length)
			s, err := Recv(ctx, c, short, 0, 0)
			wantError(t, err, fmt.Sprintf("rank 0 sent %d int64 with tag 0, but rank 1 has room for %d", s.Count, length-1))
			_, err = Recv(ctx, c, other, 0, 0)
			wantError(t, err, "rank 0 sent int64 with tag 0, but rank 1 receives float64")
			if !errors.Is(err, ErrMismatch) || slices.Max(short) != 0 || slices.Max(other) != 0 {
				t.Error("the buffers were written to, or the error is no mismatch")
			}
			receive(ctx, t, c, 0, 0, []int{5})
			return nil
		})
	}
}

// asleep returns a context that ends once a call of the rank's sleeps.
func asleep(ctx context.Context, c *Comm) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		until(c, func(e *engine) bool {
			return e.failure != nil || slices.ContainsFunc(e.sleepers, func(t *transfer) bool { return !t.patient && t.peer != nil && t.peer.link != nil })
		})
	}()
	return ctx
}

func TestCancelledCallsReturnAndLeaveNothing(t *testing.T) {
	eachWay(t, 2, func(ctx context.Context, c *Comm) error {
		other := 1 - c.Rank()
		must(t, c.Barrier(ctx))
		_, unreceived := Recv(asleep(ctx, c), c, []int{0}, other, 0)
		_, unseen := c.Probe(asleep(ctx, c), other, 0)
		for _, err := range []error{unreceived, unseen, Send(asleep(ctx, c), c, make([]int, maxEager), other, 1), Send(cancelled, c, []int{1}, other, 1)} {
			if !errors.Is(err, context.Canceled) {
				t.Errorf("a cancelled call gave %v", err)
			}
		}
		must(t, c.Barrier(ctx))
		must(t, Send(ctx, c, []int{2}, other, 0))
		receive(ctx, t, c, other, AnyTag, []int{2})
		return nil
	})
}

// Whenever it is cancelled, a receive loses nothing, a send delivers all or nothing, and neither touches its slice afterwards.
func TestCancellingAtAnyMoment(t *testing.T) {
	const count, length = 60, 40_000
	data := input[int64](1, 0, count+length)
	eachWay(t, 2, func(ctx context.Context, c *Comm) error {
		random, buf := rand.New(rand.NewPCG(2, uint64(c.Rank()))), make([]int64, length)
		soon := func(r *Request) (Status, error) {
			for range random.IntN(1 << random.IntN(8)) {
				r.Done()
			}
			e := c.engine
			if e.enter(); r.transfer.stage != done { // sooner than Wait would look at its context
				e.abandon(r.transfer, context.Canceled)
			}
			e.mu.Unlock()
			return r.Wait(ctx)
		}
		for tag := 0; c.Rank() == 0 && tag <= count; tag++ {
			if copy(buf, data[tag:]); tag%2 == 0 {
				must(t, Send(ctx, c, buf, 1, tag))
			} else {
				_, _ = soon(StartSend(c, buf, 1, tag))
			}
			clear(buf)
		}
		for last := -1; c.Rank() == 1 && last < count; clear(buf) {
			s, err := soon(StartRecv(c, buf, 0, AnyTag))
			if errors.Is(err, context.Canceled) {
				continue
			}
			if must(t, err); s.Tag <= last || s.Tag > last+1+(last+1)%2 || !slices.Equal(buf, data[s.Tag:][:length]) {
				return fmt.Errorf("message %d, after %d, is wrong", s.Tag, last)
			}
			last = s.Tag
		}
		return nil
	})
}

func TestCancelledReceivesPutMessagesBackInOrder(t *testing.T) {
	const count = 3
	data, stuck, moved := input[int8](1, 0, count+2*maxEager), make(chan struct{}), make(chan struct{})
	eachWay(t, 2, func(ctx context.Context, c *Comm) error {
		var requests []*Request
		if c.Rank() == 0 {
			for tag := range count {
				requests = append(requests, StartSend(c, data[tag:], 1, tag))
			}
			must(t, c.Barrier(ctx))
			until(c, func(*engine) bool { stuck <- struct{}{}; <-moved; return true }) // as if it were stopped
			return WaitAll(ctx, requests...)
		}
		must(t, c.Barrier(ctx))
		<-stuck
		for range count {
			requests = append(requests, StartRecv(c, make([]int8, len(data)), 0, AnyTag))
		}
		wantError(t, WaitAll(cancelled, requests...), "context canceled")
		moved <- struct{}{}
		for tag := range count {
			receive(ctx, t, c, 0, AnyTag, data[tag:])
		}
		return nil
	})
}

func TestWaitAllDoesNotWaitBeforeARefusedRequest(t *testing.T) {
	eachWay(t, 2, func(ctx context.Context, c *Comm) error {
		wantError(t, WaitAll(ctx, StartRecv(c, []int{0}, 1-c.Rank(), 0), StartSend(c, []int{1}, 2, 0)), "no rank 2")
		return c.Barrier(ctx)
	})
}

func TestSendRecvSendsEvenIfItCannotReceive(t *testing.T) {
	data := input[int8](1, 0, maxEager+1)
	eachWay(t, 2, func(ctx context.Context, c *Comm) error {
		if c.Rank() == 0 {
			_, err := SendRecv(ctx, c, data, 1, nil, 1, 0)
			wantError(t, err, "has room for 0")
			return nil
		}
		_, err := c.Probe(ctx, 0, 0)
		must(t, err)
		wantError(t, SendSync(ctx, c, data, 0, 0), "could not take")
		until(c, func(e *engine) bool { return !e.poll(false) })
		receive(ctx, t, c, 0, 0, data)
		return nil
	})
}
