// Computes pi as the area under 4 / (1 + x*x) between 0 and 1.
//
// Every rank runs this same program. The area is cut into thin strips, each
// rank adds up its share of them, and rank 0 collects the total.
//
// Ranks talk through the package mp. To see what it can do, type in the terminal:
//
//	go doc -all github.com/huddle-hpc/huddle/mp
package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"os"
	"strconv"

	"github.com/huddle-hpc/huddle/mp"
)

// Of 4 ranks, rank 0 takes the first quarter of the strips, rank 1 the second, and so on.
func areaOfShare(rank, ranks, strips int) float64 {
	first := strips * rank / ranks
	end := strips * (rank + 1) / ranks
	width := 1 / float64(strips)
	area := 0.0
	for i := first; i < end; i++ {
		x := (float64(i) + 0.5) * width
		area += width * 4 / (1 + x*x)
	}
	return area
}

func findPi(ctx context.Context, world *mp.Comm) error {
	rank := world.Rank()  // which one am I?
	ranks := world.Size() // how many are we?

	strips := 1000000
	if len(os.Args) > 1 {
		var err error
		if strips, err = strconv.Atoi(os.Args[1]); err != nil || strips < 1 {
			return fmt.Errorf("%q is not a number of strips", os.Args[1])
		}
	}

	share := areaOfShare(rank, ranks, strips)
	fmt.Printf("rank %d of %d: my share is %.6f\n", rank, ranks, share)

	// Every rank hands in its share, and rank 0 gets the sum in its place.
	pi := []float64{share}
	if err := mp.Reduce(ctx, world, pi, mp.Sum, 0); err != nil {
		return err
	}
	if rank == 0 {
		fmt.Printf("pi is about %.10f, off by %.1e\n", pi[0], math.Abs(pi[0]-math.Pi))
	}
	return nil
}

func main() {
	if err := mp.Run(context.Background(), findPi); err != nil {
		log.Fatal(err)
	}
}
