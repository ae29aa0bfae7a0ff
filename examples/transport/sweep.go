package main

import (
	"math"
	"slices"
)

// Tabuchi and Yamamoto's polar quadrature, of three angles a hemisphere.
const polars = 3

var (
	polarSine   = [polars]float64{0.166648, 0.537707, 0.932954}
	polarWeight = [polars]float64{0.046233, 0.283619, 0.670148}
)

// A beam has a value for each group and polar angle.
type beam [groups][polars]float64

// A segment is a track's way through one region.
type segment struct {
	region  int
	opacity beam // 1 - exp(-Σ length / sin θ), kept because it costs more than the rest of a sweep
}

// A cycle is a track made ready to sweep.
type cycle struct {
	segments []segment
	weight   [polars]float64
	// The angular flux at the start, times 4π. What one sweep brings back there begins the next.
	forward, backward beam
}

// prepare traces the tracks. It also returns their part of each region's area.
func prepare(tracks []track, pitch float64, m mesh) (cycles []cycle, area []float64) {
	cycles, area = make([]cycle, len(tracks)), make([]float64, len(m))
	var segments []segment
	for i, t := range tracks {
		segments = segments[:0]
		t.trace(pitch, m, func(region int, length float64) {
			area[region] += 2 * t.weight * length // once each way
			s := segment{region: region}
			for g, sigma := range m[region].sigma {
				for p, sine := range polarSine {
					s.opacity[g][p] = -math.Expm1(-sigma * length / sine)
				}
			}
			segments = append(segments, s)
		})
		cycles[i].segments = slices.Clone(segments)
		for p, sine := range polarSine {
			cycles[i].weight[p] = t.weight * polarWeight[p] * sine
		}
	}
	return cycles, area
}

// sweep carries the angular flux round the cycle both ways. source is each region's emission
// over Σ, which the flux tends to there. To inflow it adds the neutrons that enter each
// region less those that leave, at [region*groups+group].
func (c *cycle) sweep(source []spectrum, inflow []float64) {
	c.pass(&c.forward, 0, 1, source, inflow)
	c.pass(&c.backward, len(c.segments)-1, -1, source, inflow)
}

// pass is where the time goes. The polar angles are written out, since Go unrolls no loops.
func (c *cycle) pass(flux *beam, first, step int, source []spectrum, inflow []float64) {
	segments, w0, w1, w2 := c.segments, c.weight[0], c.weight[1], c.weight[2]
	for i := first; i >= 0 && i < len(segments); i += step {
		s := &segments[i]
		q, tally := &source[s.region], (*spectrum)(inflow[s.region*groups:])
		for g := range groups {
			psi, opacity := &flux[g], &s.opacity[g]
			d0, d1, d2 := (psi[0]-q[g])*opacity[0], (psi[1]-q[g])*opacity[1], (psi[2]-q[g])*opacity[2]
			psi[0], psi[1], psi[2] = psi[0]-d0, psi[1]-d1, psi[2]-d2
			tally[g] += w0*d0 + w1*d1 + w2*d2
		}
	}
}
