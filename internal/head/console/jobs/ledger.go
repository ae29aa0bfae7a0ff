package jobs

import (
	"cmp"
	"context"
	"errors"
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

	mu    sync.Mutex
	users map[int]map[int]*entry // by uid, and then by number
	// order has the jobs of those who have asked since the last change, sorted.
	order   map[int][]*entry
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

func newLedger(watch *batch.Watch) *ledger {
	return &ledger{slurm: watch, users: map[int]map[int]*entry{}, order: map[int][]*entry{}}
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
		l.of(job.UID)[job.Number] = &entry{job, view.Time}
	}
	for _, job := range cmp.Or(l.view, view).Known {
		if e := l.users[job.UID][job.Number]; !job.Ended() && e != nil && e.seen.Before(view.Time) {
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
			l.of(job.UID)[job.Number] = &entry{Detailed: job}
		case job.Submitted.Equal(old.Submitted) && !old.Ended():
			job.Folder, job.Script, job.Output, job.Errors = old.Folder, old.Script, old.Output, old.Errors
			l.of(job.UID)[job.Number] = &entry{Detailed: job}
		}
	}
	l.trim()
	h := &l.history
	if close(h.reading); err == nil {
		h.upTo = began
	}
	h.asked, h.reading, h.err = time.Now(), nil, err
}

func (l *ledger) of(user int) map[int]*entry {
	if l.users[user] == nil {
		l.users[user] = map[int]*entry{}
	}
	return l.users[user]
}

// isLive says that the job waited or ran when Slurm last answered.
func (l *ledger) isLive(e *entry) bool { return !e.Ended() && !e.seen.Before(l.view.Time) }

// trim follows each change. It drops the oldest of the jobs that the controller has forgotten.
func (l *ledger) trim() {
	clear(l.order)
	for _, jobs := range l.users {
		var past []*entry
		for _, e := range jobs {
			if !e.seen.Equal(l.view.Time) {
				past = append(past, e)
			}
		}
		if len(past) > 2*mostEnded {
			slices.SortFunc(past, latestFirst)
			for _, e := range past[mostEnded:] {
				delete(jobs, e.Number)
			}
		}
	}
}

func latestFirst(a, b *entry) int { return cmp.Or(b.Submitted.Compare(a.Submitted), b.Number-a.Number) }

// sorted puts a user's live jobs first, and then the latest.
func (l *ledger) sorted(user int) []*entry {
	if l.order[user] == nil {
		var live, ended []*entry
		for _, e := range l.users[user] {
			if l.isLive(e) {
				live = append(live, e)
			} else {
				ended = append(ended, e)
			}
		}
		slices.SortFunc(live, latestFirst)
		slices.SortFunc(ended, latestFirst)
		l.order[user] = append(live, ended...)
	}
	return l.order[user]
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
