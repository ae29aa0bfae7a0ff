package tree_test

import (
	"testing"
	"testing/synctest"

	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/tree"
)

func TestALoginLastsAsLongAsSomebodyNeedsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(2, "gw")
		made := w.tree(t, tree.Config{}, behind("gw"))
		hold := func(name string) *tree.Hold {
			h, err := made.Hold(t.Context(), name)
			if err != nil {
				t.Fatal(err)
			}
			return h
		}
		expect := func(when string, fromRoot, fromGateway int) {
			synctest.Wait()
			for name, want := range map[string]int{root: fromRoot, "gw": fromGateway} {
				h := w.hosts[name]
				h.mu.Lock()
				if h.open != want {
					t.Errorf("%s, %s has %d logins, want %d", when, name, h.open, want)
				}
				h.mu.Unlock()
			}
		}
		gateway, first, second := hold("gw"), hold("n1"), hold("n2")
		gateway.Release()
		first.Release()
		expect("with one node left", 1, 1)
		err := second.Call(t.Context(), "work", false, func(*link.Stream) {
			second.Release()
			expect("during the last call", 1, 1)
		})
		if err != nil {
			t.Fatal(err)
		}
		expect("after it", 0, 0)
		hold("n1")
		expect("when one comes back", 1, 1)
	})
}
