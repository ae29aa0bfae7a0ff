package tree_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/huddle-hpc/huddle/internal/tree"
)

// postalOptimum is the least time in which so many nodes can be reached: each
// machine begins a login at every step from the moment that it is up.
func postalOptimum(nodes int, cost, latency time.Duration) time.Duration {
	lag := int(latency / cost)
	up := []int{1}
	for step := 1; up[step-1] <= nodes; step++ {
		up = append(up, up[step-1])
		if step >= lag {
			up[step] += up[step-lag]
		}
	}
	return time.Duration(len(up)-1) * cost
}

// The times here are virtual, so the machine's speed plays no part.
func TestLaunchIsNearThePostalOptimum(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		name          string
		nodes, dead   int
		cost, latency time.Duration
		within        float64
	}{
		{"all alive", 10_000, 0, 20 * ms, 200 * ms, 1.25},
		{"a tenth dead", 10_000, 1_000, 20 * ms, 200 * ms, 2},
		{"cheap and far", 2_000, 0, 3 * ms, 501 * ms, 1.25},
		{"costly and near", 2_000, 0, 87 * ms, 261 * ms, 1.25},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(c.nodes)
				w.cost, w.latency = c.cost, c.latency
				for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(c.nodes)[:c.dead] {
					w.hosts[w.names[i]].crash()
				}
				var last time.Duration
				depth := 0
				for i, o := range visit(t.Context(), w.tree(t, tree.Config{AllRelay: true, OneOff: true}, nil), w.names, 0, 0) {
					if dead := w.hosts[w.names[i]].isOff(); dead != (o.unreached != nil) || o.lost != nil {
						t.Fatalf("%s, dead %v: %+v", w.names[i], dead, o)
					} else if !dead {
						last, depth = max(last, o.reachedAt), max(depth, len(o.via)+1)
					}
				}
				best := postalOptimum(c.nodes-c.dead, c.cost, c.latency)
				ratio := last.Seconds() / best.Seconds()
				t.Attr("ratio", fmt.Sprintf("%.3f", ratio))
				t.Logf("last node at %v, optimum %v, depth %d", last, best, depth)
				if ratio > c.within || ratio < 1 || depth > 14 {
					t.Errorf("%.2f times the optimum, want at most %.2f; depth %d", ratio, c.within, depth)
				}
			})
		})
	}
}

func TestWindowOpensWhileTheRootIsIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(64)
		w.cost, w.latency = time.Millisecond, time.Second
		for _, o := range visit(t.Context(), w.tree(t, tree.Config{}, nil), w.names, 0, 0) {
			if o.reachedAt > w.latency*3/2 {
				t.Fatalf("a node waited for a second round: %+v", o)
			}
		}
	})
}

func TestWindowStaysSmallWhileTheRootIsBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(500)
		w.cost = 50 * time.Millisecond
		expectAllDone(t, visit(t.Context(), w.tree(t, tree.Config{OneOff: true}, nil), w.names, 0, 0))
		if peak := w.hosts[root].mostLogins(); peak > 40 {
			t.Errorf("%d logins at once", peak)
		}
	})
}

func TestDeadNodesDoNotHoldTheWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(101)
		for _, name := range w.names[:100] {
			w.hosts[name].crash()
		}
		if live := visit(t.Context(), w.tree(t, tree.Config{}, nil), w.names, 0, 0)[100]; live.unreached != nil || live.reachedAt > 5*time.Second {
			t.Errorf("%+v", live)
		}
	})
}
