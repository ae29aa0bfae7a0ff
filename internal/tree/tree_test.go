package tree_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/huddle-hpc/huddle/internal/tree"
)

// behind puts the nodes n1 and up behind gateways.
func behind(gateways ...string) func(*tree.Member) {
	return func(m *tree.Member) {
		if strings.HasPrefix(m.Name, "n") {
			m.Gateways = gateways
		}
	}
}

func TestLimitOfOneIsSerialAndInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(20)
		outcomes := visit(t.Context(), w.tree(t, tree.Config{AllRelay: true}, nil), w.names, 1, time.Second)
		expectAllDone(t, outcomes)
		for i := 1; i < len(outcomes); i++ {
			if outcomes[i].reachedAt < outcomes[i-1].reachedAt+time.Second {
				t.Fatalf("%s began before %s had ended", w.names[i], w.names[i-1])
			}
		}
	})
}

func TestOnlyNamedRelaysRelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(300, "r1", "r2")
		shape := func(m *tree.Member) { m.Relay = m.Name == "r1" || m.Name == "r2" }
		outcomes := visit(t.Context(), w.tree(t, tree.Config{OneOff: true}, shape), w.names, 0, 0)
		expectAllDone(t, outcomes)
		share := map[string]int{}
		for _, o := range outcomes {
			share[strings.Join(o.via, " ")]++
		}
		if len(share) != 3 || share["r1"] < 70 || share["r2"] < 70 || w.hosts["r1"].jobs.Load() != 0 {
			t.Errorf("shares %v; jobs on r1: %d", share, w.hosts["r1"].jobs.Load())
		}
	})
}

func TestIdleRelaysTakeASlowOnesWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(400, "quick", "slow")
		w.hosts["slow"].busyUntil = time.Now().Add(5 * time.Second)
		shape := func(m *tree.Member) { m.Relay = m.Name == "quick" || m.Name == "slow" }
		outcomes := visit(t.Context(), w.tree(t, tree.Config{OneOff: true}, shape), w.names, 0, 0)
		expectAllDone(t, outcomes)
		if taken := len(slices.DeleteFunc(outcomes, func(o outcome) bool { return !slices.Contains(o.via, "slow") })); taken > 40 {
			t.Errorf("the slow relay kept %d nodes", taken)
		}
	})
}

func TestASecondParentTries(t *testing.T) {
	for name, reachable := range map[string]func(from, to string) bool{
		"only the relay gets through": func(from, to string) bool { return from == "r" || to == "r" },
		"only the root gets through":  func(from, _ string) bool { return from == root },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(100, "r")
				w.reachable = reachable
				expectAllDone(t, visit(t.Context(), w.tree(t, tree.Config{}, func(m *tree.Member) { m.Relay = m.Name == "r" }), w.names, 0, 0))
			})
		})
	}
}

func TestAllDeadWithAllRelaysEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(50)
		w.reachable = func(string, string) bool { return false }
		for _, o := range visit(t.Context(), w.tree(t, tree.Config{AllRelay: true}, nil), w.names, 0, 0) {
			if fmt.Sprint(o.unreached) != "no answer" {
				t.Fatalf("%+v", o)
			}
		}
	})
}

func TestGatewaysBehindGateways(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(50, "outer", "inner")
		shape := func(m *tree.Member) {
			if behind("inner")(m); m.Name == "inner" {
				m.Gateways = []string{"outer"}
			}
		}
		outcomes := visit(t.Context(), w.tree(t, tree.Config{OneOff: true}, shape), w.names, 0, 0)
		expectAllDone(t, outcomes)
		for _, o := range outcomes {
			if !slices.Equal(o.via, []string{"outer", "inner"}) {
				t.Fatalf("%+v", o)
			}
		}
	})
}

func TestTheOtherGatewayIsUsed(t *testing.T) {
	for name, fault := range map[string]func(*world){
		"off":            func(w *world) { w.hosts["g1"].crash() },
		"cut from nodes": func(w *world) { w.reachable = func(from, _ string) bool { return from != "g1" } },
		"dies in logins": func(w *world) { time.AfterFunc(300*time.Millisecond, w.hosts["g1"].crash) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(50, "g1", "g2")
				fault(w)
				outcomes := visit(t.Context(), w.tree(t, tree.Config{OneOff: true}, behind("g1", "g2")), w.names, 0, 0)
				expectAllDone(t, outcomes)
				for _, o := range outcomes {
					if !slices.Equal(o.via, []string{"g2"}) {
						t.Fatalf("%+v", o)
					}
				}
			})
		})
	}
}

func TestWithNoGatewayLeftNodesFailAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(500, "g1", "g2")
		w.hosts["g1"].crash()
		w.hosts["g2"].crash()
		for _, o := range visit(t.Context(), w.tree(t, tree.Config{}, behind("g1", "g2")), w.names, 10, 0) {
			if fmt.Sprint(o.unreached) != "all 2 gateways are down; g1: no answer" || o.reachedAt > 10*time.Second {
				t.Fatalf("%+v", o)
			}
		}
	})
}

func TestGatewayLoopIsRefused(t *testing.T) {
	_, err := tree.New(tree.Config{Machine: tree.ThisMachine(), Members: []tree.Member{
		{Name: "a", Gateways: []string{"b"}}, {Name: "b", Gateways: []string{"a"}},
	}})
	if err == nil || !strings.Contains(err.Error(), "a via b via a") {
		t.Error(err)
	}
}

func TestFewDescriptorsAreEnough(t *testing.T) {
	for _, config := range []tree.Config{{}, {OneOff: true}, {AllRelay: true}} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(300)
			w.files = 30
			on := w.tree(t, config, nil)
			for range 2 {
				expectAllDone(t, visit(t.Context(), on, w.names, 0, time.Second))
			}
			for _, h := range w.hosts {
				if h.mostLogins() > w.files {
					t.Fatalf("%s held %d logins", h.name, h.mostLogins())
				}
			}
		})
	}
}

func TestVisitsShareLoginsAndEndAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(100)
		on := w.tree(t, tree.Config{}, nil)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var other sync.WaitGroup
		other.Go(func() {
			for _, o := range visit(ctx, on, w.names, 0, time.Hour) {
				if o.calls != 1 || !errors.Is(errors.Join(o.unreached, o.lost), context.DeadlineExceeded) {
					t.Errorf("%+v", o)
				}
			}
		})
		expectAllDone(t, visit(t.Context(), on, w.names, 0, time.Minute))
		other.Wait()
		if peak := w.hosts[root].mostLogins(); peak != len(w.names) {
			t.Errorf("%d logins to %d nodes", peak, len(w.names))
		}
	})
}

func TestARebootedNodeIsReachedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(100)
		on := w.tree(t, tree.Config{AllRelay: true}, nil)
		expectAllDone(t, visit(t.Context(), on, w.names, 0, 0))
		for _, name := range w.names[:10] {
			w.hosts[name].crash()
			w.hosts[name].off = false
		}
		expectAllDone(t, visit(t.Context(), on, w.names, 0, 0))
	})
}

// Whenever relays die, no job runs twice and no node is misreported.
func TestRandomCrashes(t *testing.T) {
	lost := 0
	for seed := range uint64(30) {
		synctest.Test(t, func(t *testing.T) {
			random, w := rand.New(rand.NewPCG(seed, 0)), newWorld(300)
			for range 1 + random.IntN(20) {
				victim := w.hosts[w.names[random.IntN(60)]]
				defer time.AfterFunc(time.Duration(random.IntN(120))*10*time.Millisecond, victim.crash).Stop()
			}
			on := w.tree(t, tree.Config{AllRelay: true, OneOff: seed%2 == 0}, nil)
			for i, o := range visit(t.Context(), on, w.names, random.IntN(2)*100, 300*time.Millisecond) {
				h := w.hosts[w.names[i]]
				crashOnTheWay := slices.ContainsFunc(append(o.via, h.name), func(name string) bool { return w.hosts[name].isOff() })
				var right bool
				switch jobs := h.jobs.Load(); {
				case o.unreached != nil:
					right = jobs == 0 && h.isOff()
				case o.lost != nil:
					lost++
					right = jobs <= 1 && crashOnTheWay
				default:
					right = jobs == 1
				}
				if !right || o.calls != 1 {
					t.Fatalf("seed %d, %s, %d jobs: %+v", seed, h.name, h.jobs.Load(), o)
				}
			}
		})
	}
	if lost == 0 {
		t.Error("no crash hit a running job")
	}
}
