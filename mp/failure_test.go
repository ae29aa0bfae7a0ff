package mp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"testing"
)

func TestRanksThatDisagreeAllGetAnError(t *testing.T) {
	type call func(context.Context, *Comm) error
	barrier := func(ctx context.Context, c *Comm) error { return c.Barrier(ctx) }
	sum := func(length int, op Op) call {
		return func(ctx context.Context, c *Comm) error { return Allreduce(ctx, c, make([]int, length), op) }
	}
	broadcast := func(length int, root func(*Comm) int) call {
		return func(ctx context.Context, c *Comm) error { return Broadcast(ctx, c, make([]int, length), root(c)) }
	}
	first, self := func(*Comm) int { return 0 }, (*Comm).Rank
	for _, test := range []struct {
		most, odd call
		words     string
	}{
		{barrier, broadcast(1, first), "Broadcast of 1 int at root 0"},
		{broadcast(1, first), broadcast(1, self), "at root"},
		{broadcast(minBlock, first), broadcast(minBlock, self), "at root"},
		{broadcast(1, first), broadcast(1, func(*Comm) int { return 9 }), "no rank 9"},
		{sum(3, Sum), sum(3, Max), "with Max"},
		{sum(3, Sum), sum(3, 9), "Op(9) is not defined"},
		{sum(3, Sum), sum(maxEager, Sum), "Allreduce of 3 int"},
		{sum(maxEager, Sum), sum(maxEager+1, Sum), fmt.Sprint(maxEager + 1)},
		{sum(3, Sum), func(ctx context.Context, c *Comm) error { return Allreduce(ctx, c, make([]uint, 3), Sum) }, "3 uint"},
		{sum(3, Min), func(ctx context.Context, c *Comm) error { return Allreduce(ctx, c, make([]complex64, 3), Min) }, "Min is not defined for complex64"},
		{barrier, func(ctx context.Context, c *Comm) error { return Allgather(ctx, c, []int{1}, []int{1}) }, "in all, but has 1"},
		{barrier, func(ctx context.Context, c *Comm) error { return AllToAll(ctx, c, []int{1}, []int{1}) }, "can share"},
		{barrier, func(_ context.Context, c *Comm) error { return c.Barrier(cancelled) }, "context canceled"},
	} {
		for _, ranks := range []int{2, 5} {
			eachWay(t, ranks, func(ctx context.Context, world *Comm) error {
				other, err := world.Split(ctx, 0, 0)
				must(t, err)
				wantError(t, []call{test.most, test.odd}[world.Rank()/(ranks-1)](ctx, world), test.words)
				wantError(t, world.Barrier(ctx), test.words)
				return other.Barrier(ctx)
			})
		}
	}
}

func TestTwoCollectivesAtOnceAreRefused(t *testing.T) {
	eachWay(t, 2, func(ctx context.Context, c *Comm) error {
		if c.Rank() == 1 {
			receive[int](ctx, t, c, 0, 0, nil)
			return nil
		}
		errs := make(chan error)
		go func() { errs <- c.Barrier(ctx) }()
		wantError(t, c.Barrier(ctx), "two goroutines")
		wantError(t, <-errs, "two goroutines")
		return Send[int](ctx, c, nil, 1, 0)
	})
}

func TestWaitingForARankThatHasFinished(t *testing.T) {
	eachWay(t, 4, func(ctx context.Context, c *Comm) error {
		if c.Rank() == 3 {
			return Send(ctx, c, []int{1}, 0, 0)
		}
		_, err := Recv(ctx, c, []int{0}, 3, 1)
		wantError(t, err, "rank 3 has finished")
		wantError(t, SendSync(ctx, c, []int{0}, 3, 1), "rank 3 has finished")
		if c.Rank() == 0 {
			receive(ctx, t, c, 3, 0, []int{1})
		}
		wantError(t, c.Barrier(ctx), "has finished")
		return nil
	})
}

// waitFor makes each rank wait in another way for one that will never answer.
func waitFor(ctx context.Context, c *Comm, lock *Lock, victim int) (err error) {
	switch c.Rank() {
	case 0:
		return c.Barrier(ctx)
	case 1:
		_, err = Recv(ctx, c, []int{0}, AnySource, 1)
	case 2:
		return lock.Lock(ctx)
	case 3:
		return Send(ctx, c, make([]int, maxEager), victim, 1)
	default:
		_, err = c.Probe(ctx, 0, 1)
	}
	return err
}

func TestAFailedRankEndsEveryWait(t *testing.T) {
	const ranks, victim = 6, 5
	cause := errors.New("the mesh is torn")
	for layout := range layouts {
		err := runOnNodes(t.Context(), place(layout, ranks), func(ctx context.Context, c *Comm) error {
			lock, err := NewLock(ctx, c)
			if must(t, err); c.Rank() == victim {
				must(t, lock.Lock(ctx))
			}
			if err = c.Barrier(ctx); c.Rank() == victim {
				return cause
			} else if err == nil {
				err = waitFor(ctx, c, lock, victim)
			}
			if got, ok := errors.AsType[*RankError](err); !ok || *got != (RankError{victim, "failed: the mesh is torn"}) {
				t.Errorf("%s: rank %d got %v", layout, c.Rank(), err)
			}
			return err
		})
		if !errors.Is(err, cause) {
			t.Errorf("%s: the job ended with %v", layout, err)
		}
	}
}

func TestAFailureEndsTheProgramsContext(t *testing.T) {
	wantError(t, RunLocal(t.Context(), 3, func(ctx context.Context, c *Comm) error {
		if c.Rank() == 2 {
			runtime.Goexit()
		}
		<-ctx.Done()
		wantError(t, context.Cause(ctx), "rank 2 panicked")
		return ctx.Err()
	}), "rank 2 panicked")
}

func TestOnlyTheJobsRanksAreLetIn(t *testing.T) {
	must(t, runOnNodes(t.Context(), []int{0, 1, 1}, func(ctx context.Context, c *Comm) error {
		fields := strings.Split(c.engine.port.Card.Encode(), ",")
		for network, address := range map[string]string{"tcp": fields[5], "unix": "@mp-" + fields[6]} {
			conn, err := net.Dial(network, address)
			must(t, err)
			_, err = conn.Write([]byte(strings.Repeat("A", len(fields[7])) + "\x01\x00\x00\x00"))
			must(t, err)
			if answer, _ := io.ReadAll(conn); len(answer) > 0 {
				t.Errorf("a caller with the wrong secret was told %q over %s", answer, network)
			}
			conn.Close()
		}
		return c.Barrier(ctx)
	}))
}

func TestAJobLeavesNothingOpen(t *testing.T) {
	count := func() (descriptors, segments int) {
		must(t, runOnNodes(t.Context(), place("mixed", 4), func(ctx context.Context, c *Comm) error { return c.Barrier(ctx) }))
		open, err := os.ReadDir("/proc/self/fd")
		maps, unread := os.ReadFile("/proc/self/maps")
		must(t, errors.Join(err, unread))
		return len(open), strings.Count(string(maps), "memfd:mp")
	}
	before, _ := count()
	if after, segments := count(); after > before || segments > 0 {
		t.Errorf("%d descriptors became %d, and %d segments are mapped", before, after, segments)
	}
}

func TestDrainAndCloseAreCollectivesOfTheirComm(t *testing.T) {
	for i, words := range []string{"Drain", "Close", "Drain"} {
		eachWay(t, 3, func(ctx context.Context, c *Comm) error {
			ignore := func(*Handler[int], int, []int) error { return nil }
			h, err := NewHandler(ctx, c, ignore)
			must(t, err)
			other, err := NewHandler(ctx, c, ignore)
			must(t, err)
			w, err := NewWindow[int](ctx, c, 1)
			must(t, err)
			calls := [][]func(context.Context) error{{c.Barrier, h.Drain}, {c.Barrier, w.Close}, {other.Drain, h.Drain}}[i]
			apart, err := c.Split(ctx, 0, 0)
			must(t, err)
			wantError(t, calls[c.Rank()/2](ctx), words)
			return apart.Barrier(ctx) // or one might hear first that another has finished
		})
	}
}
