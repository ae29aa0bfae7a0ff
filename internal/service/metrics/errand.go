package metrics

import (
	"sync/atomic"
	"time"
)

// An errand is a read that may hang for good. That cannot be ended and holds a thread,
// so the next one begins only when the last has returned.
type errand struct {
	read  func(*sheet)
	hung  func(*sheet) // stands in for read
	limit time.Duration
	pause time.Duration // between reads

	busy         bool
	began, ended time.Time
	late         bool // the last read was over the limit, so the next must prove itself
	last         sheet

	// The reading goroutine has these until it sets returned.
	draft    sheet
	took     time.Duration
	returned atomic.Bool
}

// runAll begins the errands that are due, and waits for those, but not for long.
func runAll(errands []*errand, patience time.Duration) {
	var waiting atomic.Int32
	done := make(chan struct{})
	leave := func() {
		if waiting.Add(-1) == 0 {
			close(done)
		}
	}
	waiting.Add(1)
	now := time.Now()
	for _, e := range errands {
		if e.settle(); e.busy || now.Sub(e.ended) < e.pause {
			continue
		}
		e.busy, e.began = true, now
		waiting.Add(1)
		go func() {
			e.draft.fill(e.read)
			e.took = time.Since(now)
			e.returned.Store(true)
			leave()
		}()
	}
	leave()
	timer := time.NewTimer(patience)
	defer timer.Stop()
	select {
	case <-done:
	case <-timer.C:
	}
}

func (e *errand) settle() {
	if e.returned.Swap(false) {
		e.busy, e.ended, e.late = false, e.began.Add(e.took), e.took >= e.limit
		e.last.series = e.draft.series
		e.last.values = append(e.last.values[:0], e.draft.values...)
		e.last.troubles = append(e.last.troubles[:0], e.draft.troubles...)
	}
}

// report adds what the errand last brought back, unless it hangs.
func (e *errand) report(s *sheet) {
	if e.settle(); e.late || e.busy && time.Since(e.began) >= e.limit {
		e.hung(s)
	} else {
		s.addAll(&e.last)
	}
}
