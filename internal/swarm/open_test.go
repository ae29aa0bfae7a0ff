package swarm_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/huddle-hpc/huddle/internal/swarm"
)

func TestAnOpenConductorKeepsNobody(t *testing.T) {
	const pieces = dataSize / swarm.BlockSize
	for name, c := range map[string]struct {
		hosts   int
		prepare func(rank int, h *host)
		// In units of one copy: how long a sound host may take, and what the origin may send.
		time, sent float64
	}{
		"alone":       {1, func(int, *host) {}, 1.01, 1.01},
		"all at once": {20, func(int, *host) {}, 1.4, 1.1},
		"one by one":  {20, func(rank int, h *host) { h.joinsAt = time.Duration(rank) * oneCopy / 12 }, 1.3, 2},
		"some crawl": {12, func(rank int, h *host) {
			if rank%4 == 3 {
				h.down.rate /= 20
			}
		}, 1.6, 4.3},
		"some die": {12, func(rank int, h *host) {
			if rank%4 == 3 {
				h.cutAt = oneCopy * 9 / 10
			}
		}, 1.6, 1.3},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(c.hosts)
				w.open = true
				for rank, h := range w.hosts {
					c.prepare(rank, h)
				}
				w.run(t)
				var longest time.Duration
				for rank, h := range w.hosts {
					if h.cutAt == 0 && h.down.rate == lineRate {
						longest = max(longest, h.goneAt-h.joinsAt)
					}
					if stayed := h.goneAt - h.wholeAt; stayed > swarm.Courtesy+10*time.Millisecond || c.hosts == 1 && stayed > 10*time.Millisecond {
						t.Errorf("host %d was kept for %v", rank, stayed)
					}
				}
				took, sent := float64(longest)/float64(oneCopy), float64(w.origin.sent.Load())/dataSize
				if t.Logf("%.2f %.2f", took, sent); took > c.time || sent > c.sent {
					t.Errorf("a host took %.2f copies' time, and the origin sent %.2f", took, sent)
				}
			})
		})
	}
	t.Run("back with most of it", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(2)
			w.open, w.hosts[1].has, w.hosts[1].joinsAt = true, pieces*3/4, time.Second
			if w.run(t); w.hosts[1].wholeAt > oneCopy/2 {
				t.Errorf("it was whole at %v", w.hosts[1].wholeAt)
			}
		})
	})
}
