// Sweep times mp as testdata/sweep.c times MPI, step for step.
//
//	sweep pingpong|allreduce BYTES...   prints each size and its seconds, one way for pingpong
//	sweep first                         prints the time of day after a first allreduce, on each rank
//	sweep allocations BYTES...          prints how many a send and a receive make
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/huddle-hpc/huddle/mp"
)

const (
	batches   = 9
	batchTime = 2e-3
)

func main() { check(mp.Run(context.Background(), sweep)) }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func sweep(ctx context.Context, world *mp.Comm) error {
	work := os.Args[1]
	if work == "first" {
		sum := []int32{1}
		if check(mp.Allreduce(ctx, world, sum, mp.Sum)); int(sum[0]) != world.Size() {
			return fmt.Errorf("the sum is %d", sum[0])
		}
		fmt.Printf("%f\n", float64(time.Now().UnixMicro())/1e6)
	}
	for _, word := range os.Args[2:] {
		size, err := strconv.Atoi(word)
		if err != nil {
			return err
		}
		var figure float64
		switch {
		case work == "pingpong":
			figure = median(ctx, world, pingPong(ctx, world, size)) / 2
		case work == "allocations":
			figure = allocations(pingPong(ctx, world, size))
		case size < 8:
			figure = median(ctx, world, allreduce[uint8](ctx, world, size))
		default:
			figure = median(ctx, world, allreduce[float64](ctx, world, size/8))
		}
		if world.Rank() == 0 {
			fmt.Println(size, figure)
		}
	}
	return nil
}

func ones[T mp.Number](length int) []T { return slices.Repeat([]T{1}, length) }

func pingPong(ctx context.Context, world *mp.Comm, size int) func() {
	out, in, other := ones[byte](size), ones[byte](size), 1-world.Rank()
	return func() {
		if other == 1 {
			check(mp.Send(ctx, world, out, other, 0))
		}
		_, err := mp.Recv(ctx, world, in, other, 0)
		if check(err); other == 0 {
			check(mp.Send(ctx, world, out, other, 0))
		}
	}
}

func allreduce[T mp.Number](ctx context.Context, world *mp.Comm, length int) func() {
	data := ones[T](length)
	return func() { check(mp.Allreduce(ctx, world, data, mp.Sum)) }
}

// median lengthens a batch until it can be timed, and returns a step's share of the median batch.
func median(ctx context.Context, world *mp.Comm, step func()) float64 {
	batch := func(steps int) float64 {
		check(world.Barrier(ctx))
		began := time.Now()
		for range steps {
			step()
		}
		slowest := []float64{time.Since(began).Seconds()}
		check(mp.Allreduce(ctx, world, slowest, mp.Max))
		return slowest[0]
	}
	steps := 2
	batch(steps)
	for min(batch(steps), batch(steps)) < batchTime {
		steps *= 2
	}
	var times [batches]float64
	for i := range times {
		times[i] = batch(steps)
	}
	slices.Sort(times[:])
	return times[batches/2] / float64(steps)
}

// allocations returns the whole number that a step makes on average, as testing.AllocsPerRun does.
func allocations(step func()) float64 {
	const steps = 1000
	var before, after runtime.MemStats
	step()
	runtime.ReadMemStats(&before)
	for range steps {
		step()
	}
	runtime.ReadMemStats(&after)
	return float64((after.Mallocs - before.Mallocs) / steps)
}
