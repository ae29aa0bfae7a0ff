package debug

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/service/gdb"
)

// busyFactor is how much longer a busy gdb is waited for than a running rank.
const busyFactor = 5

// ErrNoneStopped comes with the answers of ranks of which none could take a command.
var ErrNoneStopped = errors.New("none of these ranks is stopped")

// A request is some work for each rank that can take it.
type request struct {
	work         func(*rank) error
	whileRunning bool
	resumes      bool
	background   bool
	hexIsData    bool
	name         string // of the value that it prints
}

// Do gives a command of gdb's to those of the ranks that are stopped, or one about
// breakpoints to the running ones too. It waits as Settle does, unless the command ends in &.
// After any error but [ErrNoneStopped], the command was refused and nothing was sent.
func (s *Session) Do(ctx context.Context, ranks []int, command string) ([]Answer, error) {
	q, err := plan(command)
	if err != nil {
		return nil, err
	}
	return s.ask(ctx, ranks, q)
}

func (s *Session) ask(ctx context.Context, numbers []int, q request) (answers []Answer, err error) {
	ranks := s.pick(numbers)
	var takers, others []*rank
	s.update(func() {
		answers = collect(ranks, request{}, nil)
		for _, r := range ranks {
			if r.busy || r.state != Stopped && (r.state != Running || !q.whileRunning) {
				others = append(others, r)
				continue
			}
			takers, r.busy = append(takers, r), true
			missed := s.breakpoints - r.breakpoints
			go r.carry(func() error {
				if err := r.catchUp(missed); err != nil {
					return err
				}
				return q.work(r)
			})
		}
		if takers == nil && (!q.resumes || !slices.ContainsFunc(ranks, (*rank).active)) {
			err = ErrNoneStopped
		}
	})
	switch {
	case q.resumes && !q.background:
		s.settle(ctx, ranks, (*rank).active) // a step of some ranks may be what the others wait for
	default:
		s.settle(ctx, takers, func(r *rank) bool { return r.busy && r.active() })
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if q.background { // a stop that came at once is told later too, so that scripts can rely on it
		for _, r := range takers {
			if r.news.Error != "" {
				others = append(others, r)
			}
		}
		ranks = slices.SortedFunc(slices.Values(others), func(a, b *rank) int { return a.Rank - b.Rank })
	}
	return append(answers, collect(ranks, q, func(r *rank) bool {
		return r.status() != Stopped && (r.busy || !q.whileRunning || r.state != Running)
	})...), err
}

func (s *Session) pick(numbers []int) []*rank {
	sorted := slices.Sorted(slices.Values(numbers))
	return slices.DeleteFunc(slices.Clone(s.ranks), func(r *rank) bool {
		_, found := slices.BinarySearch(sorted, r.Rank)
		return !found
	})
}

// settle waits until no rank is awaited, for as long as their number keeps falling.
func (s *Session) settle(ctx context.Context, ranks []*rank, awaited func(*rank) bool) {
	var left int
	var working bool // some gdb is, so an answer is on its way
	count := func() bool {
		before := left
		left, working = 0, false
		for _, r := range ranks {
			if awaited(r) {
				left, working = left+1, working || r.busy || r.halt != nil || r.interrupted
			}
		}
		return left != before
	}
	s.until(ctx, func() bool { count(); return true })
	for rounds := 0; left > 0 && ctx.Err() == nil; {
		round, cancel := context.WithTimeout(ctx, s.options.Patience)
		if rounds++; s.until(round, count) {
			rounds = 0
		}
		if cancel(); rounds >= busyFactor || rounds > 0 && !working {
			break
		}
	}
	s.awaitJob(ctx)
}

// awaitJob lets a job whose ranks have all ended deliver its last output, and its verdict.
func (s *Session) awaitJob(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, closeLimit)
	defer cancel()
	s.until(ctx, func() bool {
		return !s.jobRuns || slices.ContainsFunc(s.ranks, func(r *rank) bool { return !r.state.Over() })
	})
}

// collect takes the ranks' news, and adds the state of those that are worth a mention anyway.
func collect(ranks []*rank, q request, mention func(*rank) bool) []Answer {
	var answers []Answer
	for _, r := range ranks {
		a := r.news
		if !r.hasNews() && (mention == nil || !mention(r)) {
			continue
		}
		r.news, a.Ranks, a.State = Answer{}, []int{r.Rank}, r.status()
		if at := strings.Index("\n"+a.Text, "\n$"); at >= 0 && q.name != "" {
			_, value, _ := strings.Cut(a.Text[at:], " = ")
			a.Name, a.Value, a.Text = q.name, strings.TrimSuffix(value, "\n"), a.Text[:at]
		}
		answers = append(answers, a)
	}
	return fold(answers, q.hexIsData)
}

func (r *rank) hasNews() bool {
	return r.news.State != "" || r.news.Stop.Reason != "" || r.news.Text != "" || r.news.Error != ""
}

func (s *Session) report(ranks []*rank) []Answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return collect(ranks, request{}, (*rank).active)
}

// Settle waits for ranks to stop, until none has for the session's patience. It returns
// their news, and names those that go on running.
func (s *Session) Settle(ctx context.Context, numbers []int) []Answer {
	ranks := s.pick(numbers)
	s.settle(ctx, ranks, (*rank).active)
	return s.report(ranks)
}

// Wait returns once all the ranks have stopped or ended. With first it waits for one of
// those that are running, and then settles. If ctx ends before, the error is its cause.
func (s *Session) Wait(ctx context.Context, numbers []int, first bool) ([]Answer, error) {
	ranks := s.pick(numbers)
	if !s.until(ctx, func() bool {
		return !slices.ContainsFunc(ranks, (*rank).active) ||
			first && slices.ContainsFunc(ranks, func(r *rank) bool { return !r.active() && r.hasNews() })
	}) {
		return s.report(ranks), context.Cause(ctx)
	}
	return s.Settle(ctx, numbers), nil
}

// Interrupt asks the ranks that run to stop, and their gdbs to give up what they are busy
// with. It does not wait.
func (s *Session) Interrupt(numbers []int) {
	s.update(func() {
		for _, r := range s.pick(numbers) {
			if !r.active() {
				continue
			}
			if r.interrupted, r.signalled = true, true; r.state == Running {
				go r.order(gdb.Stop)
			} else {
				go r.order(gdb.Cancel)
			}
		}
	})
}

// Detach lets ranks that were attached to run on, without gdb.
func (s *Session) Detach(ctx context.Context, numbers []int) ([]Answer, error) {
	if s.owned {
		return nil, errors.New("a job that the debugger launched ends with it, so it cannot be detached: use continue")
	}
	ctx, cancel := context.WithTimeout(ctx, closeLimit)
	defer cancel()
	ranks := s.pick(numbers)
	s.release(ctx, ranks)
	return s.report(ranks), nil
}

// News returns all that has not been told.
func (s *Session) News() []Answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return collect(s.ranks, request{}, nil)
}

// Status says what each rank is doing, and where it stopped. It takes no news.
func (s *Session) Status(numbers []int) []Answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	var answers []Answer
	for _, r := range s.pick(numbers) {
		a := Answer{Ranks: []int{r.Rank}, State: r.status()}
		if !r.active() {
			a.Stop = r.stop
		}
		answers = append(answers, a)
	}
	return fold(answers, false)
}
