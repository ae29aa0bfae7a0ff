// Transport finds the multiplication factor of a reactor's pin cell by the method of characteristics.
// Each rank sweeps its share of the tracks, and Allreduce sums the flux: see solve.go.
//
//	go build ./examples/transport && huddle mpi -n 2 ./transport
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/huddle-hpc/huddle/mp"
)

type options struct {
	share                     string
	rings, angles, iterations int
	spacing, tolerance        float64
}

var defaults = options{share: "round-robin", rings: 5, angles: 16, iterations: 5000, spacing: 0.01, tolerance: 1e-7}

func main() {
	log.SetFlags(0)
	log.SetPrefix("transport: ")
	o := defaults
	flag.StringVar(&o.share, "share", o.share, "how ranks share the tracks: blocks, round-robin or angle")
	flag.IntVar(&o.rings, "rings", o.rings, "rings in the fuel, and as many in the moderator")
	flag.IntVar(&o.angles, "angles", o.angles, "azimuthal angles in a quadrant")
	flag.Float64Var(&o.spacing, "spacing", o.spacing, "the greatest distance between tracks, in cm")
	flag.Float64Var(&o.tolerance, "tolerance", o.tolerance, "the relative error that iteration may leave in k and in any flux")
	flag.IntVar(&o.iterations, "iterations", o.iterations, "give up after so many")
	flag.Parse()
	if err := o.check(flag.Args()); err != nil {
		log.Print(err)
		os.Exit(2)
	}
	err := mp.Run(context.Background(), func(ctx context.Context, world *mp.Comm) error {
		s, err := solve(ctx, world, pinCell, o)
		if err == nil && world.Rank() == 0 {
			_, err = fmt.Print(s.report(pinCell))
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
}

func (o options) check(rest []string) error {
	if len(rest) > 0 {
		return fmt.Errorf("%q is not an option: see -help", rest[0])
	}
	if sharings[o.share] == nil {
		return fmt.Errorf("-share must be blocks, round-robin or angle, not %q", o.share)
	}
	return errors.Join(
		within("rings", o.rings, 1, 20),
		within("angles", o.angles, 1, 64),
		within("spacing", o.spacing, 0.001, 1),
		within("tolerance", o.tolerance, 1e-11, 1e-3),
		within("iterations", o.iterations, 1, 1_000_000),
	)
}

func within[T int | float64](name string, value, least, most T) error {
	if least <= value && value <= most {
		return nil
	}
	return fmt.Errorf("-%s must be from %v to %v, not %v", name, least, most, value)
}

func (s *solution) report(c cell) string {
	var b strings.Builder
	fmt.Fprintf(&b, "k = %.6f after %d iterations\nsegments by rank: %v\n", s.k, s.iterations, s.segments)
	fmt.Fprintf(&b, "%-9s  %6s  %6s  flux, from fast to thermal\n", "region", "radius", "area")
	for r, region := range s.mesh {
		name := "moderator"
		if region.material == c.fuel {
			name = "fuel"
		}
		fmt.Fprintf(&b, "%-9s  %6.4f  %6.4f", name, region.outer, s.area[r])
		for _, flux := range s.flux[r] {
			fmt.Fprintf(&b, " %8.5f", flux)
		}
		b.WriteByte('\n')
	}
	return b.String()
}
