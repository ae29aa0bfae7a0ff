package main

import (
	"context"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/mp"
)

// coarse has fewer angles than 5 ranks, so that sharing by angle leaves a rank idle.
var coarse = options{share: "round-robin", rings: 3, angles: 4, iterations: 5000, spacing: 0.05, tolerance: 1e-9}

func attempt(t *testing.T, ranks int, c cell, o options) (*solution, error) {
	all := make([]*solution, ranks)
	err := mp.RunLocal(t.Context(), ranks, func(ctx context.Context, world *mp.Comm) (err error) {
		all[world.Rank()], err = solve(ctx, world, c, o)
		return err
	})
	return all[0], err
}

func solved(t *testing.T, ranks int, c cell, o options) *solution {
	t.Helper()
	s, err := attempt(t, ranks, c, o)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func near(t *testing.T, what string, got, want, relative float64) {
	t.Helper()
	if !(math.Abs(got-want) <= relative*math.Abs(want)) {
		t.Errorf("%s is %.12g, not within %g of %.12g", what, got, relative, want)
	}
}

func alike(t *testing.T, got, want *solution, relative float64) {
	t.Helper()
	near(t, "k", got.k, want.k, relative)
	for r := range want.flux {
		for g := range groups {
			near(t, "a flux", got.flux[r][g], want.flux[r][g], relative)
		}
	}
}

func TestAnInfiniteMediumHasItsAnalyticFactorAndSpectrum(t *testing.T) {
	m, total := &oxide, oxide.total()
	removal := func(g int) float64 { return total[g] - m.scatter[g][g] }
	// The flux of one fission neutron. Upscatter couples the last two groups.
	var flux spectrum
	flux[0] = m.chi[0] / removal(0)
	flux[1] = (m.chi[1] + m.scatter[0][1]*flux[0]) / removal(1)
	flux[2] = m.scatter[1][2] * flux[1] / (removal(2) - m.scatter[3][2]*m.scatter[2][3]/removal(3))
	flux[3] = m.scatter[2][3] * flux[2] / removal(3)
	k := m.nuFission.dot(flux)

	c := pinCell
	c.moderator = c.fuel
	s := solved(t, 2, c, coarse)
	near(t, "k", s.k, k, coarse.tolerance)
	for r := range s.flux {
		for g := range groups {
			near(t, "a flux", s.flux[r][g], flux[g]/(k*c.pitch*c.pitch), coarse.tolerance)
		}
	}
}

func TestTheAnswerDoesNotDependOnHowTracksAreShared(t *testing.T) {
	o := coarse
	o.tolerance = 1e-3 // far from converged, where a boundary flux that lagged would show
	want := solved(t, 1, pinCell, o)
	seen := map[[5]int]bool{}
	for o.share = range sharings {
		for _, ranks := range []int{1, 2, 5} {
			got := solved(t, ranks, pinCell, o)
			alike(t, got, want, 1e-11)
			if ranks == 5 {
				seen[[5]int(got.segments)] = true
			}
			if ranks > 1 && slices.Max(got.segments) >= want.segments[0] {
				t.Errorf("by %s, one of %d ranks does it all: %v", o.share, ranks, got.segments)
			}
		}
	}
	if len(seen) != 3 {
		t.Errorf("the three ways should share differently: %v", seen)
	}
}

func TestTracksMeasureTheExactAreas(t *testing.T) {
	m, half := pinCell.divide(defaults.rings), pinCell.pitch/2
	_, area := prepare(layTracks(pinCell.pitch, defaults.angles, defaults.spacing), pinCell.pitch, m)
	inner, whole := 0.0, 0.0
	for r, region := range m {
		disc := math.Pi * region.outer * region.outer
		if region.outer > half { // less the four caps beyond the walls
			angle := 2 * math.Acos(half/region.outer)
			disc -= 2 * region.outer * region.outer * (angle - math.Sin(angle))
		}
		near(t, "an area", area[r], disc-inner, 3e-3)
		inner, whole = disc, whole+area[r]
	}
	near(t, "the cell's area", whole, pinCell.pitch*pinCell.pitch, 1e-12)
}

func TestNeutronsBalanceAndTheFuelDepressesTheThermalFlux(t *testing.T) {
	s, absorbed := solved(t, 1, pinCell, coarse), 0.0
	for r, region := range s.mesh {
		absorbed += region.absorption.dot(s.flux[r]) * s.area[r]
		if r > 0 && (s.flux[r][groups-1] <= s.flux[r-1][groups-1] || s.flux[r][0] >= s.flux[r-1][0]) {
			t.Errorf("outwards, the thermal flux should rise and the fast flux fall: %v, then %v", s.flux[r-1], s.flux[r])
		}
	}
	near(t, "absorption, for one neutron born", absorbed, 1/s.k, coarse.tolerance)
}

func TestTheErrorIsWithinTheToleranceWhenIterationIsSlow(t *testing.T) {
	c, pure, o := pinCell, water, coarse
	pure.scatter[3][3] *= 10
	c.moderator, o.angles, o.spacing = &pure, 2, 0.1
	o.iterations, o.tolerance = 100_000, 1e-10
	want := solved(t, 1, c, o)
	for _, o.tolerance = range []float64{1e-3, 1e-5, 1e-7} {
		// The estimate is exact in the limit, so it may fall a little short.
		alike(t, solved(t, 1, c, o), want, 1.1*o.tolerance)
	}
}

func TestNoAnswerIsGivenThatCannotBeTrusted(t *testing.T) {
	hasty, sparse := coarse, coarse
	hasty.iterations = 30
	sparse.rings, sparse.angles, sparse.spacing = 20, 1, 1
	for want, o := range map[string]options{"not converged to 1e-09 after 30 iterations": hasty, "no track crosses region": sparse} {
		if _, err := attempt(t, 2, pinCell, o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	if err := defaults.check(nil); err != nil {
		t.Error(err)
	}
	for name, spoil := range map[string]func(*options){
		"-share":      func(o *options) { o.share = "evenly" },
		"-rings":      func(o *options) { o.rings = 0 },
		"-angles":     func(o *options) { o.angles = -1 },
		"-spacing":    func(o *options) { o.spacing = math.NaN() },
		"-tolerance":  func(o *options) { o.tolerance = 0 },
		"-iterations": func(o *options) { o.iterations = 0 },
	} {
		o := defaults
		spoil(&o)
		if err := o.check(nil); err == nil || !strings.HasPrefix(err.Error(), name) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
