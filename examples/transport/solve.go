package main

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/huddle-hpc/huddle/mp"
)

// A solution is the same on every rank, to the bit, so all of them stop at the same iteration.
type solution struct {
	mesh       mesh
	area       []float64  // as the tracks measure it, which is what conserves neutrons
	flux       []spectrum // scaled so that fission gives one neutron
	k          float64
	iterations int
	segments   []int // how many each rank swept
}

// solve finds the multiplication factor and the flux by power iteration, with one sweep an iteration.
func solve(ctx context.Context, world *mp.Comm, c cell, o options) (*solution, error) {
	s := &solution{mesh: c.divide(o.rings), k: 1}
	cycles, err := s.takeShare(ctx, world, c.pitch, o)
	if err != nil {
		return nil, err
	}
	s.flux = slices.Repeat([]spectrum{spectrum(slices.Repeat([]float64{1}, groups))}, len(s.mesh))
	s.normalize(s.flux)

	source, inflow := make([]spectrum, len(s.mesh)), make([]float64, len(s.mesh)*groups)
	var changes history
	for s.iterations = 1; s.iterations <= o.iterations; s.iterations++ {
		s.emit(source)
		clear(inflow)
		for i := range cycles {
			cycles[i].sweep(source, inflow)
		}
		if err := mp.Allreduce(ctx, world, inflow, mp.Sum); err != nil {
			return nil, err
		}
		if changes = append(changes, s.update(source, inflow)); changes.remaining() <= o.tolerance {
			return s, nil
		}
	}
	return nil, fmt.Errorf("not converged to %g after %d iterations, the last of which changed the answer by %.1e: raise -iterations or -tolerance",
		o.tolerance, o.iterations, changes[len(changes)-1])
}

// takeShare prepares this rank's tracks, and learns the areas from all ranks' tracks.
func (s *solution) takeShare(ctx context.Context, world *mp.Comm, pitch float64, o options) (cycles []cycle, err error) {
	own := sharings[o.share].tracksOf(world.Rank(), world.Size(), layTracks(pitch, o.angles, o.spacing))
	cycles, s.area = prepare(own, pitch, s.mesh)
	if err := mp.Allreduce(ctx, world, s.area, mp.Sum); err != nil {
		return nil, err
	}
	if missed := slices.Index(s.area, 0); missed >= 0 {
		return nil, fmt.Errorf("no track crosses region %d of %d: lower -spacing or -rings", missed+1, len(s.area))
	}
	count := 0
	for i := range cycles {
		count += len(cycles[i].segments)
	}
	s.segments = make([]int, world.Size())
	return cycles, mp.Allgather(ctx, world, []int{count}, s.segments)
}

// emit sets source to what fission and scattering send out in each region and group, over Σ.
func (s *solution) emit(source []spectrum) {
	for r, region := range s.mesh {
		born := region.nuFission.dot(s.flux[r]) / s.k
		for to := range groups {
			emitted := born * region.chi[to]
			for from, flux := range s.flux[r] {
				emitted += region.scatter[from][to] * flux
			}
			source[r][to] = emitted / region.sigma[to]
		}
	}
}

// update takes the flux from each region's balance: collisions are emission plus net inflow.
// It returns the largest relative change in k or in any flux.
func (s *solution) update(source []spectrum, inflow []float64) (change float64) {
	flux := slices.Clone(source)
	for r, region := range s.mesh {
		for g, sigma := range region.sigma {
			flux[r][g] += inflow[r*groups+g] / (sigma * s.area[r])
		}
	}
	growth := s.normalize(flux)
	change = math.Abs(growth - 1)
	for r := range flux {
		for g, now := range flux[r] {
			if before := s.flux[r][g]; now != before { // a group may be empty
				change = max(change, math.Abs(1-before/now))
			}
		}
	}
	s.flux, s.k = flux, s.k*growth
	return change
}

// normalize scales a flux so that fission gives one neutron, and returns how many it gave.
func (s *solution) normalize(flux []spectrum) (born float64) {
	for r, region := range s.mesh {
		born += region.nuFission.dot(flux[r]) * s.area[r]
	}
	for r := range flux {
		for g := range groups {
			flux[r][g] /= born
		}
	}
	return born
}
