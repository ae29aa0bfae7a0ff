// Pi is a first program with mp. Each rank sums its share of the strips under 4/(1+x²),
// and Reduce adds the shares up.
//
//	go build ./examples/pi && huddle mpi -n 4 ./pi
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/huddle-hpc/huddle/mp"
)

const strips = 10_000_000

func main() {
	if err := mp.Run(context.Background(), integrate); err != nil {
		log.Fatal(err)
	}
}

func integrate(ctx context.Context, world *mp.Comm) error {
	area := []float64{0}
	for i := world.Rank(); i < strips; i += world.Size() {
		x := (float64(i) + 0.5) / strips
		area[0] += 4 / (1 + x*x) / strips
	}
	if err := mp.Reduce(ctx, world, area, mp.Sum, 0); err != nil {
		return err
	}
	if world.Rank() == 0 {
		fmt.Printf("pi is %.8f, say %d ranks\n", area[0], world.Size())
	}
	return nil
}
