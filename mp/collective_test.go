package mp

import (
	"context"
	"fmt"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
)

// layouts are the ways in which tests place ranks: on one node, each on its own, and mixed.
var layouts = map[string]func(rank int) int{
	"memory": func(int) int { return 0 },
	"tcp":    func(rank int) int { return rank },
	"mixed":  func(rank int) int { return rank % 3 / 2 },
}

func place(layout string, ranks int) []int {
	nodes := make([]int, ranks)
	for rank := range nodes {
		nodes[rank] = layouts[layout](rank)
	}
	return nodes
}

// eachWay runs a program, which must succeed, over shared memory and over TCP.
func eachWay(t *testing.T, ranks int, program Program) {
	t.Helper()
	for _, layout := range []string{"memory", "tcp"} {
		if err := runOnNodes(t.Context(), place(layout, ranks), program); err != nil {
			t.Errorf("%s: %v", layout, err)
		}
	}
}

func withAndWithoutBoard(ctx context.Context, t *testing.T, world *Comm) []*Comm {
	if world.board == nil {
		return []*Comm{world}
	}
	c, err := world.Split(ctx, 0, 0)
	must(t, err)
	return []*Comm{world, c}
}

// input is what a rank gives to a trial. Any rank can work out any other's.
func input[T Number](seed uint64, rank, length int) []T {
	values := make([]T, length)
	var table [7]T
	for i := 1; i < len(table); i++ {
		table[i] = table[i-1] + 1
	}
	state := seed*31 + uint64(rank)
	for i := range values {
		state = state*6364136223846793005 + 1442695040888963407
		values[i] = table[state>>33%7] - 3
	}
	return values
}

func serial[T ordered](op Op, inputs [][]T) []T {
	result := slices.Clone(inputs[0])
	for _, values := range inputs[1:] {
		for i, v := range values {
			result[i] = [...]T{Sum: result[i] + v, Product: result[i] * v, Min: min(result[i], v), Max: max(result[i], v)}[op]
		}
	}
	return result
}

// A trial is one collective, with each rank's input and what it must end up with.
type trial func(ctx context.Context, c *Comm) error

func newTrial[T ordered](random *rand.Rand, kind callKind, ranks, bytes int) trial {
	length, root, op := bytes/elementOf[T]().size(), random.IntN(ranks), Sum+Op(random.IntN(4))
	if kind >= gatherCall {
		length /= ranks
	}
	if kind == scatterCall || kind == allToAllCall {
		length *= ranks
	}
	inputs, seed := make([][]T, ranks), random.Uint64()
	for rank := range inputs {
		inputs[rank] = input[T](seed, rank, length)
	}
	var whole []T
	if kind == reduceCall || kind == allreduceCall {
		whole = serial(op, inputs)
	} else {
		whole = slices.Concat(inputs...)
	}
	return func(ctx context.Context, c *Comm) (err error) {
		rank, share := c.Rank(), length/ranks
		got, want := slices.Clone(inputs[rank]), whole
		switch kind {
		case broadcastCall:
			err, want = Broadcast(ctx, c, got, root), inputs[root]
		case reduceCall:
			if err = Reduce(ctx, c, got, op, root); rank != root {
				want = inputs[rank]
			}
		case allreduceCall:
			err = Allreduce(ctx, c, got, op)
		case scanCall:
			err, want = Scan(ctx, c, got, op), serial(op, inputs[:rank+1])
		case gatherCall:
			if got = make([]T, len(whole)); rank != root {
				got, want = nil, nil
			}
			err = Gather(ctx, c, inputs[rank], got, root)
		case allgatherCall:
			got = make([]T, len(whole))
			err = Allgather(ctx, c, inputs[rank], got)
		case scatterCall:
			got, want = make([]T, share), inputs[root][rank*share:][:share]
			err = Scatter(ctx, c, inputs[rank], got, root)
		case allToAllCall:
			want = nil
			for _, values := range inputs {
				want = append(want, values[rank*share:][:share]...)
			}
			err = AllToAll(ctx, c, inputs[rank], got)
		}
		if err == nil && !slices.Equal(got, want) {
			err = fmt.Errorf("%v of %d %T with %v at root %d is wrong on rank %d", kind, length, T(0), op, root, rank)
		}
		return err
	}
}

func TestCollectivesMatchASerialReference(t *testing.T) {
	for ranks := 1; ranks <= 17; ranks++ {
		random := rand.New(rand.NewPCG(uint64(ranks), 8))
		var trials []trial
		for kind := broadcastCall; kind <= allToAllCall; kind++ {
			for _, bytes := range []int{0, random.IntN(maxRider / ranks), maxRider + random.IntN(8*maxRider)} {
				makers := []func(*rand.Rand, callKind, int, int) trial{newTrial[int8], newTrial[uint16], newTrial[int32], newTrial[float64], newTrial[int]}
				trials = append(trials, makers[random.IntN(len(makers))](random, kind, ranks, bytes))
			}
			if kind <= allreduceCall || ranks <= 4 { // the others have no further algorithm
				trials = append(trials, newTrial[int64](random, kind, ranks, minBlock*ranks+random.IntN(maxEager*8/ranks/ranks)))
			}
		}
		if ranks == 3 {
			trials = append(trials, newTrial[int64](random, allreduceCall, ranks, 1<<20+8)) // more than the board takes at once
		}
		for i, layout := range []string{"memory", "tcp", "mixed"} {
			if ranks > 5 && ranks%3 != i {
				continue
			}
			err := runOnNodes(t.Context(), place(layout, ranks), func(ctx context.Context, world *Comm) error {
				for _, c := range withAndWithoutBoard(ctx, t, world) {
					for _, trial := range trials {
						if err := trial(ctx, c); err != nil {
							return err
						}
					}
				}
				return nil
			})
			if err != nil {
				t.Errorf("%d ranks, %s: %v", ranks, layout, err)
			}
		}
	}
}

func TestSumsHaveTheSameBitsOnEveryRankAndRun(t *testing.T) {
	const ranks = 7
	for _, length := range []int{50, minBlock * ranks / 8} {
		var sums [][]float64
		for run := range 3 {
			results := make([][]float64, ranks)
			err := runOnNodes(t.Context(), place("mixed", ranks), func(ctx context.Context, c *Comm) error {
				random, data := rand.New(rand.NewPCG(1, uint64(c.Rank()))), make([]float64, length)
				for i := range data {
					data[i] = math.Ldexp(random.NormFloat64(), random.IntN(40))
				}
				results[c.Rank()] = data
				// The ranks come in another order each time.
				if turn := (c.Rank() + 3*run) % ranks; turn > 0 {
					if _, err := Recv[int](ctx, c, nil, (c.Rank()+ranks-1)%ranks, 0); err != nil {
						return err
					}
				}
				if err := Send[int](ctx, c, nil, (c.Rank()+1)%ranks, 0); err != nil {
					return err
				}
				return Allreduce(ctx, c, data, Sum)
			})
			if err != nil {
				t.Fatal(err)
			}
			sums = append(sums, results...)
		}
		if len(slices.CompactFunc(sums, slices.Equal)) != 1 {
			t.Errorf("sums of %d elements differ", length)
		}
	}
}

func TestSplit(t *testing.T) {
	eachWay(t, 7, func(ctx context.Context, world *Comm) error {
		color := []int{5, 0, 5, -1, 0, 5, 5}[world.Rank()]
		group, err := world.Split(ctx, color, -(world.Rank() / 2 * 2 % 6))
		if err != nil || color < 0 && group == nil {
			return err
		}
		want := map[int][]int{0: {4, 1}, 5: {5, 2, 0, 6}}[color]
		got := make([]int, group.Size())
		if err := Allgather(ctx, group, []int{world.Rank()}, got); err != nil || !slices.Equal(got, want) {
			return fmt.Errorf("the group is %v, not %v: %w", got, want, err)
		}
		// A message on the group is not one on the world, and its source is a rank of the group.
		next, before := (group.Rank()+1)%len(want), (group.Rank()+len(want)-1)%len(want)
		if err := Send(ctx, world, []int{-1}, want[next], 0); err != nil {
			return err
		}
		s, err := SendRecv(ctx, group, []int{world.Rank()}, next, got, AnySource, 0)
		if err != nil || s.Source != before || got[0] != want[before] {
			return fmt.Errorf("got %d with %+v: %w", got[0], s, err)
		}
		return nil
	})
}

// The ranks that come early are asleep by then. Under the race detector, this also shows that it sees the barrier.
func TestNobodyLeavesABarrierBeforeTheLastHasCome(t *testing.T) {
	for layout := range layouts {
		var comms [5]atomic.Pointer[Comm]
		came := false
		must(t, runOnNodes(t.Context(), place(layout, len(comms)), func(ctx context.Context, c *Comm) error {
			if comms[c.Rank()].Store(c); c.Rank() == 3 {
				for rank := range comms {
					for comms[rank].Load() == nil {
						runtime.Gosched()
					}
					until(comms[rank].Load(), func(e *engine) bool { return e.rank == 3 || len(e.sleepers) > 0 })
				}
				came = true
			}
			if must(t, c.Barrier(ctx)); !came {
				t.Errorf("%s: rank %d left early", layout, c.Rank())
			}
			return nil
		}))
	}
}

func TestComplexProductsHaveTheSameBitsOnEveryRank(t *testing.T) {
	var factors, products [2][100]complex128
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 200 {
		factors[i%2][i/2] = complex(random.Float64(), random.Float64())
	}
	products = factors
	must(t, RunLocal(t.Context(), 2, func(ctx context.Context, c *Comm) error { return Allreduce(ctx, c, products[c.Rank()][:], Product) }))
	for i, got := range products[0] {
		if want := factors[0][i] * factors[1][i]; got != products[1][i] || cmplx.Abs(got-want) > 1e-15 {
			t.Errorf("the ranks have %v and %v for %v", got, products[1][i], want)
		}
	}
}
