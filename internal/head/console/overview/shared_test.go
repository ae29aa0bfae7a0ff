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
		s := shared[string, int]{fresh: time.Second, usable: 3 * time.Second, mostEach: 1, turns: make(chan struct{}, 1)}
		for _, step := range []struct {
			after, waits time.Duration
			want         int
		}{{0, takes, 1}, {900 * time.Millisecond, 0, 1}, {time.Second, 0, 1}, {2 * takes, 0, 2}, {5 * time.Second, takes, 3}} {
			time.Sleep(step.after)
			var viewers sync.WaitGroup
			for range 50 {
				viewers.Go(func() {
					began := time.Now()
					got, _ := s.get("ann", "key", func(last int) (int, error) { time.Sleep(takes); return last + 1, nil })
					if got != step.want || time.Since(began) != step.waits {
						t.Errorf("%+v: %d after %v", step, got, time.Since(began))
					}
				})
			}
			viewers.Wait()
		}
	})
}

func TestOneAccountsQuestionsCrowdOutNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := shared[int, int]{fresh: time.Hour, usable: time.Hour, mostEach: 4, turns: make(chan struct{}, 1)}
		get := func(account string, key int) (int, error) {
			return s.get(account, key, func(last int) (int, error) { time.Sleep(time.Second); return last + 1, nil })
		}
		ask := func(account string, key int) {
			if _, err := get(account, key); err != nil {
				t.Errorf("%s asks for %d: %v", account, key, err)
			}
		}
		ask("ann", -1)
		for key := range 2000 {
			ask("guest", key)
		}
		if len(s.entries) != 5 || s.entries[-1] == nil {
			t.Errorf("%d are kept, and ann's is %v", len(s.entries), s.entries[-1])
		}
		var open sync.WaitGroup
		for key := range s.mostEach {
			open.Go(func() { ask("guest", key) })
		}
		synctest.Wait()
		if _, err := get("guest", 9); api.Status(err) != http.StatusTooManyRequests {
			t.Errorf("one more at once: %v", err)
		}
		ask("ann", -2)
		open.Wait()
		time.Sleep(4 * time.Hour)
		if ask("guest", 9); len(s.entries) != 1 {
			t.Errorf("%d are kept for ever", len(s.entries))
		}
	})
}
