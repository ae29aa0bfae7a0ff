// Rank is a program for the tests of mp under real launchers.
//
//	rank sum     prints a sum over the ranks, of a vector long enough to go in blocks
//	rank fenced  does so without leave to reach other processes' memory
//	rank wait    prints its process id, and waits for ranks that send nothing
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/mp"
)

func main() {
	log.SetFlags(0)
	program := map[string]mp.Program{"sum": sum, "fenced": fenced, "wait": wait}[os.Args[1]]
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
	_, err := mp.Recv(ctx, world, []int{0}, []int{mp.AnySource, 0}[world.Rank()%2], 0)
	return err
}
