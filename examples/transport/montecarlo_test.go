package main

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// A lattice follows neutrons at random through endless copies of a cell.
// It has only the cell in common with the solver: no tracks, rings or quadrature.
type lattice struct {
	cell
	*rand.Rand
	bound         spectrum // the greater of the two total cross-sections
	inFuel, inAll spectrum // flights that ended there, which go as flux times area
}

type point struct{ x, y float64 }

// pick chooses a group with the chance that shares gives it out of total, or else returns -1.
func (l *lattice) pick(shares spectrum, total float64) int {
	left := total * l.Float64()
	for g, share := range shares {
		if left -= share; left < 0 {
			return g
		}
	}
	return -1
}

// follow returns where a neutron is absorbed, and how many that gives on average. It uses
// Woodcock's tracking: flights are drawn as in the densest material, and some end in no collision.
func (l *lattice) follow(at point) (point, float64) {
	for g := l.pick(l.fuel.chi, 1); ; {
		cosine := 2*l.Float64() - 1
		v, u := math.Sincos(2 * math.Pi * l.Float64())
		for {
			flight := l.ExpFloat64() / l.bound[g] * math.Sqrt(1-cosine*cosine)
			at = point{l.wrap(at.x + flight*u), l.wrap(at.y + flight*v)}
			m := l.moderator
			if l.inAll[g]++; at.x*at.x+at.y*at.y < l.radius*l.radius {
				m = l.fuel
				l.inFuel[g]++
			}
			if l.Float64()*l.bound[g] < m.absorption[g] {
				return at, m.nuFission[g] / m.absorption[g]
			}
			if next := l.pick(m.scatter[g], l.bound[g]-m.absorption[g]); next >= 0 {
				g = next
				break
			}
		}
	}
}

func (l *lattice) wrap(x float64) float64 { return x - l.pitch*math.Floor(x/l.pitch+0.5) }

// generation follows so many neutrons from the sites given, and returns the sites of their children.
func (l *lattice) generation(sites []point, neutrons int) (children []point, k float64) {
	for range neutrons {
		at, yield := l.follow(sites[l.IntN(len(sites))])
		children = append(children, slices.Repeat([]point{at}, int(yield+l.Float64()))...)
		k += yield / float64(neutrons)
	}
	return children, k
}

func TestTheCellAgreesWithMonteCarlo(t *testing.T) {
	const generations, neutrons = 20, 10_000
	l := &lattice{cell: pinCell, Rand: rand.New(rand.NewPCG(1, 2))}
	for g := range groups {
		l.bound[g] = max(l.fuel.total()[g], l.moderator.total()[g])
	}
	sites, _ := l.generation([]point{{}}, neutrons) // to spread the source
	l.inFuel, l.inAll = spectrum{}, spectrum{}
	mean := 0.0
	for range generations {
		var k float64
		sites, k = l.generation(sites, neutrons)
		mean += k / generations
	}

	o := defaults
	o.spacing, o.tolerance = 0.03, 1e-5
	s := solved(t, 1, pinCell, o)
	near(t, "k", s.k, mean, 0.005) // four standard deviations
	for g := range groups {
		var inFuel, inAll float64
		for r, region := range s.mesh {
			if inAll += s.flux[r][g] * s.area[r]; region.material == pinCell.fuel {
				inFuel = inAll
			}
		}
		near(t, "the fuel's share of a group's flux", inFuel/inAll, l.inFuel[g]/l.inAll[g], 0.008)
	}
}
