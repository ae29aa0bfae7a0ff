package overview

import (
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
)

func TestAValueIsMadeOnceForAllAndNeverShownOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const takes = 100 * time.Millisecond
		s := shared[string, int]{fresh: time.Second, usable: 3 * time.Second, turns: make(chan struct{}, 1)}
		for _, step := range []struct {
			after, waits time.Duration
			want         int
		}{{0, takes, 1}, {900 * time.Millisecond, 0, 1}, {time.Second, 0, 1}, {2 * takes, 0, 2}, {5 * time.Second, takes, 3}} {
			time.Sleep(step.after)
			var viewers sync.WaitGroup
			for range 50 {
				viewers.Go(func() {
					began := time.Now()
					got, _ := s.get("key", func(last int) (int, error) { time.Sleep(takes); return last + 1, nil })
					if got != step.want || time.Since(began) != step.waits {
						t.Errorf("%+v: %d after %v", step, got, time.Since(began))
					}
				})
			}
			viewers.Wait()
		}
	})
}

func TestTooManyDifferentQuestionsAreRefusedForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := shared[int, int]{fresh: time.Second, usable: time.Second, turns: make(chan struct{}, 1)}
		get := func(key int) error { _, err := s.get(key, func(int) (int, error) { return key, nil }); return err }
		for key := range mostShared {
			check(t, get(key))
		}
		if err := get(-1); api.Status(err) != http.StatusTooManyRequests {
			t.Errorf("one more: %v", err)
		}
		check(t, get(0))
		time.Sleep(4 * time.Second)
		check(t, get(-1))
	})
}
