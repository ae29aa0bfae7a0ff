package batch

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/huddle-hpc/huddle/internal/slurm"
)

// A standIn is a controller that has one job for each time that it was asked.
type standIn struct {
	mu    sync.Mutex
	asked int
	takes time.Duration
	err   error
}

func (c *standIn) set(takes time.Duration, err error) (asked int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.takes, c.err = takes, err
	return c.asked
}

func watching(t *testing.T, test func(*testing.T, *Watch, *standIn)) {
	synctest.Test(t, func(t *testing.T) {
		c := &standIn{takes: 70 * time.Millisecond}
		test(t, &Watch{Client: func() slurm.Client { return slurm.Client{} }, read: func(slurm.Client) View {
			c.mu.Lock()
			c.asked++
			v, takes := View{Time: time.Now(), Jobs: make([]slurm.Listed, c.asked), Err: c.err}, c.takes
			c.mu.Unlock()
			time.Sleep(takes)
			return v
		}}, c)
		time.Sleep(time.Hour)
		if c.set(0, nil) > 100 {
			t.Error("Slurm is asked while nobody looks")
		}
	})
}

func TestFiftyViewersCostSlurmWhatOneDoes(t *testing.T) {
	asked := map[int]int{}
	for _, viewers := range []int{1, 50} {
		watching(t, func(t *testing.T, w *Watch, c *standIn) {
			for i := range viewers {
				go func() {
					time.Sleep(time.Duration(i) * 100 * time.Millisecond)
					for range 12 {
						if v := w.View(t.Context()); v.Err != nil || time.Since(v.Time) > askEvery+time.Second {
							t.Errorf("a view is %v old: %v", time.Since(v.Time), v.Err)
						}
						time.Sleep(5 * time.Second)
					}
				}()
			}
			time.Sleep(time.Minute)
			asked[viewers] = c.set(0, nil)
		})
	}
	if asked[1] != 20 || asked[50] != 20 {
		t.Errorf("questions by number of viewers: %v", asked)
	}
}

func TestAChangeDuringAQuestionIsNotLost(t *testing.T) {
	watching(t, func(t *testing.T, w *Watch, _ *standIn) {
		w.View(t.Context())
		time.Sleep(askEvery + 10*time.Millisecond)
		w.Changed()
		if v := w.View(t.Context()); len(v.Jobs) != 3 {
			t.Errorf("the view is from question %d", len(v.Jobs))
		}
	})
}

func TestManyChangesLeaveSlurmItsRest(t *testing.T) {
	watching(t, func(t *testing.T, w *Watch, c *standIn) {
		w.View(t.Context())
		for range 1000 {
			w.Changed()
			time.Sleep(time.Millisecond)
		}
		if asked := c.set(0, nil); asked > 5 {
			t.Errorf("%d questions in a second", asked)
		}
	})
}

func TestAnOldViewSaysWhy(t *testing.T) {
	watching(t, func(t *testing.T, w *Watch, c *standIn) {
		first := w.View(t.Context())
		c.set(30*time.Second, slurm.ErrDown)
		var waited time.Duration
		expect := func(seconds int, err error, jobs int) {
			t.Helper()
			var v *View
			for range seconds {
				time.Sleep(time.Second)
				began := time.Now()
				v = w.View(t.Context())
				waited += time.Since(began)
			}
			if !errors.Is(v.Err, err) || len(v.Jobs) != jobs || jobs == 1 && v.Time != first.Time {
				t.Errorf("want %v and %d jobs, got %+v", err, jobs, v)
			}
		}
		expect(20, ErrSilent, 1)
		if waited != answerPatience {
			t.Errorf("a silent controller held viewers for %v", waited)
		}
		asked := c.set(0, slurm.ErrDown)
		expect(13, slurm.ErrDown, 1)
		c.set(0, nil)
		expect(3, nil, asked+1)
		c.set(0, slurm.ErrAbsent)
		expect(3, slurm.ErrAbsent, 0)
		if first.Err != nil {
			t.Error("a view was changed after it was given out")
		}
	})
}
