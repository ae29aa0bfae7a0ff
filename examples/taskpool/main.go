// Taskpool counts the ways to place N queens on a board so that none attacks another.
//
// A task is a board with its first rows filled, and nobody knows beforehand how long it will
// take. So the tasks wait in a queue, from which any idle rank takes one. A rank that gets a
// large task cuts it into smaller ones and queues those.
//
//	go build ./examples/taskpool && huddle mpi -n 4 ./taskpool 14
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/bits"
	"os"
	"strconv"

	"github.com/huddle-hpc/huddle/mp"
)

const (
	maxSize   = 20
	splitRows = 2 // a board with fewer queens is cut up
)

// The counters, in rank 0's part of a window.
const (
	unfinished = iota // tasks
	solutions
	counters
)

func main() {
	size, err := strconv.Atoi(os.Args[len(os.Args)-1])
	if err != nil || len(os.Args) != 2 || size < 1 || size > maxSize {
		log.Fatalf("usage: taskpool N, from 1 to %d", maxSize)
	}
	err = mp.Run(context.Background(), func(ctx context.Context, world *mp.Comm) error { return solve(ctx, world, size, os.Stdout) })
	if err != nil {
		log.Fatal(err)
	}
}

type pool struct {
	size   int
	tasks  *mp.Queue[uint32]
	counts *mp.Window[int]
}

func solve(ctx context.Context, world *mp.Comm, size int, out io.Writer) (err error) {
	p := pool{size: size}
	// All tasks must fit: if every rank waited to push, none would pop.
	if p.tasks, err = mp.NewQueue[uint32](ctx, world, maxSize*maxSize); err != nil {
		return err
	}
	if p.counts, err = mp.NewWindow[int](ctx, world, counters); err != nil {
		return err
	}
	if world.Rank() == 0 {
		if err := p.add(ctx, board{}); err != nil {
			return err
		}
	}
	taken, err := p.work(ctx)
	if err != nil {
		return err
	}
	shares, total := make([]int, world.Size()), []int{0}
	if err := mp.Gather(ctx, world, []int{taken}, shares, 0); err != nil || world.Rank() != 0 {
		return err
	}
	if err := p.counts.Get(ctx, total, 0, solutions); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "%d solutions; the ranks took %v tasks\n", total[0], shares)
	return err
}

func (p pool) add(ctx context.Context, b board) error {
	if _, err := p.counts.Add(ctx, 1, 0, unfinished); err != nil {
		return err
	}
	return p.tasks.Push(ctx, b[:])
}

// work takes tasks until the rank that finishes the last one closes the queue.
func (p pool) work(ctx context.Context) (taken int, err error) {
	for ; ; taken++ {
		task, err := p.tasks.Pop(ctx)
		if errors.Is(err, mp.ErrClosed) {
			return taken, nil
		}
		if err == nil {
			err = p.do(ctx, board(task))
		}
		if err == nil {
			err = p.finish(ctx)
		}
		if err != nil {
			return taken, err
		}
	}
}

func (p pool) do(ctx context.Context, b board) error {
	if b.queens() >= min(splitRows, p.size) {
		_, err := p.counts.Add(ctx, b.count(p.size), 0, solutions)
		return err
	}
	for free := b.free(p.size); free != 0; free &= free - 1 {
		if err := p.add(ctx, b.with(free&-free)); err != nil {
			return err
		}
	}
	return nil
}

func (p pool) finish(ctx context.Context) error {
	before, err := p.counts.Add(ctx, -1, 0, unfinished)
	if err != nil || before > 1 {
		return err
	}
	return p.tasks.Close(ctx)
}

// A board has a bit for each square of the next row that is attacked: along a column, and along each diagonal.
type board [3]uint32

func (b board) queens() int { return bits.OnesCount32(b[0]) }

func (b board) free(size int) uint32 { return (1<<size - 1) &^ (b[0] | b[1] | b[2]) }

func (b board) with(queen uint32) board {
	return board{b[0] | queen, (b[1] | queen) << 1, (b[2] | queen) >> 1}
}

func (b board) count(size int) (ways int) {
	if b.queens() == size {
		return 1
	}
	for free := b.free(size); free != 0; free &= free - 1 {
		ways += b.with(free & -free).count(size)
	}
	return ways
}
