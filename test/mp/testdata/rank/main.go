// Rank is a program for the tests of mp under real launchers.
//
//	rank sum     prints a sum over the ranks, of a vector long enough to go in blocks
//	rank fenced  does so without leave to reach other processes' memory
//	rank wait    prints its process id, and waits for ranks that send nothing, with a context that could end
//	rank stuck   has five ranks deadlock, each in another way
//	rank late    does so too, but for one that sleeps and then frees them
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/mp"
)

func main() {
	log.SetFlags(0)
	program := map[string]mp.Program{"sum": sum, "fenced": fenced, "wait": wait, "stuck": stuck, "late": stuck}[os.Args[1]]
	if err := mp.Run(context.Background(), program); err != nil {
		log.Fatal(err)
	}
}

func sum(ctx context.Context, world *mp.Comm) error {
	data := slices.Repeat([]int{world.Rank() + 1}, 300_000)
	err := mp.Allreduce(ctx, world, data, mp.Sum)
	fmt.Println(slices.Compact(data), "from", world.Size())
	return err
}

// fenced shuts off one rank, so that of each pair's two copies only one is refused.
func fenced(ctx context.Context, world *mp.Comm) error {
	if world.Rank() == 1 {
		if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
			return err
		}
	}
	return sum(ctx, world)
}

func wait(ctx context.Context, world *mp.Comm) error {
	if err := world.Barrier(ctx); err != nil {
		return err
	}
	fmt.Printf("rank %d is process %d\n", world.Rank(), os.Getpid())
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	_, err := mp.Recv(ctx, world, []int{0}, []int{mp.AnySource, 0}[world.Rank()%2], 0)
	return err
}

func stuck(ctx context.Context, world *mp.Comm) error {
	pair, err := world.Split(ctx, world.Rank()%3, 0) // of ranks 0 and 3
	switch rank := world.Rank(); {
	case err != nil, rank == 4:
	case rank == 0:
		err = pair.Barrier(ctx)
	case rank == 1:
		err = mp.Send(ctx, world, make([]int, 1<<20), 3, 0)
	case rank == 2:
		_, err = mp.Recv(ctx, world, []int{0}, mp.AnySource, 0)
	case os.Args[1] == "stuck":
		_, err = mp.Recv(ctx, world, []int{0}, 2, 0)
	default:
		time.Sleep(4 * time.Second)
		_, err = mp.Recv(ctx, world, make([]int, 1<<20), 1, 0)
		err = errors.Join(err, mp.Send(ctx, world, []int{0}, 2, 0), pair.Barrier(ctx))
		fmt.Println("freed")
	}
	return err
}
