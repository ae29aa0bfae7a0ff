package jobs

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/batch"
	"github.com/huddle-hpc/huddle/internal/slurm"
)

const (
	// The controller remembers a job for five minutes, so the history is seldom needed sooner.
	historyEvery, historySoonest = time.Minute, 5 * time.Second
	// overlap is read again, since a job may be written down a while after its end.
	overlap         = 10 * time.Minute
	historyPatience = 3 * time.Second
	// mostEnded is how many of each user's are kept at least.
	mostEnded = 1000
)

// A ledger has each user's jobs, from every view of Slurm that it has seen and from the history.
type ledger struct {
	slurm *batch.Watch

	mu      sync.Mutex
	users   map[int]map[int]entry // by uid, and then by number
	view    *batch.View
	hurried time.Time
	history struct {
		asked, upTo time.Time
		reading     chan struct{} // closed at the answer, and nil between questions
		wanted      bool
		err         error
	}
}

type entry struct {
	slurm.Detailed
	// seen is the time of the last view that had it.
	seen time.Time
}

// look brings the ledger up to date, and asks for the history if that is due.
func (l *ledger) look(ctx context.Context) {
	view := l.slurm.View(ctx)
	l.mu.Lock()
	if l.view == nil || view.Time.After(l.view.Time) {
		l.takeView(view)
	} else if view.Time.Equal(l.view.Time) || errors.Is(view.Err, slurm.ErrAbsent) {
		l.view = view
	}
	h := &l.history
	idle := time.Since(h.asked)
	if h.reading == nil && view.Err == nil && (idle >= historyEvery || h.wanted && idle >= historySoonest) {
		h.reading, h.wanted = make(chan struct{}), false
		go l.readHistory(h.upTo.Add(-overlap))
	}
	reading := h.reading
	l.mu.Unlock()
	if reading != nil && idle >= 2*historyEvery {
		select {
		case <-reading:
		case <-ctx.Done():
		case <-time.After(historyPatience):
		}
	}
}

func (l *ledger) takeView(view *batch.View) {
	for _, job := range view.Known {
		l.of(job.UID)[job.Number] = entry{job, view.Time}
	}
	for _, job := range cmp.Or(l.view, view).Known {
		if e := l.users[job.UID][job.Number]; !job.Ended() && e.seen.Before(view.Time) {
			l.history.wanted = true
		}
	}
	l.view = view
	l.trim()
}

func (l *ledger) readHistory(since time.Time) {
	began := time.Now()
	ended, err := l.slurm.Client().History(context.Background(), since)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, job := range slices.Backward(ended) {
		switch old, known := l.users[job.UID][job.Number]; {
		case !known || job.Submitted.After(old.Submitted):
			l.of(job.UID)[job.Number] = entry{Detailed: job}
		case job.Submitted.Equal(old.Submitted) && !old.Ended():
			job.Folder, job.Script, job.Output, job.Errors = old.Folder, old.Script, old.Output, old.Errors
			l.of(job.UID)[job.Number] = entry{Detailed: job}
		}
	}
	l.trim()
	h := &l.history
	if close(h.reading); err == nil {
		h.upTo = began
	}
	h.asked, h.reading, h.err = time.Now(), nil, err
}

func (l *ledger) of(user int) map[int]entry {
	if l.users[user] == nil {
		l.users[user] = map[int]entry{}
	}
	return l.users[user]
}

// isLive says that the job waited or ran when Slurm last answered.
func (l *ledger) isLive(e entry) bool { return !e.Ended() && !e.seen.Before(l.view.Time) }

// trim drops the oldest of the jobs that the controller has forgotten.
func (l *ledger) trim() {
	for _, jobs := range l.users {
		if len(jobs) > 2*mostEnded {
			past := slices.DeleteFunc(l.sorted(jobs), func(e entry) bool { return e.seen.Equal(l.view.Time) })
			for _, e := range past[min(len(past), mostEnded):] {
				delete(jobs, e.Number)
			}
		}
	}
}

// sorted puts the live jobs first, and then the latest.
func (l *ledger) sorted(jobs map[int]entry) []entry {
	rank := func(e entry) int {
		if l.isLive(e) {
			return 1
		}
		return 0
	}
	return slices.SortedFunc(maps.Values(jobs), func(a, b entry) int {
		return cmp.Or(rank(b)-rank(a), b.Submitted.Compare(a.Submitted), b.Number-a.Number)
	})
}

// catchUp waits for a view that is newer than the call, as one must who has just submitted a job,
// and for any history that is on its way. Both have their own time limits.
func (l *ledger) catchUp(ctx context.Context) {
	const soonest = 500 * time.Millisecond
	began := time.Now()
	for ctx.Err() == nil {
		l.mu.Lock()
		done := l.view.Err != nil || l.view.Time.After(began) && l.history.reading == nil
		if !done && l.hurried.Before(began) && time.Since(l.hurried) >= soonest {
			l.hurried = time.Now()
			l.slurm.Changed()
		}
		l.mu.Unlock()
		if done {
			return
		}
		time.Sleep(20 * time.Millisecond)
		l.look(ctx)
	}
}
