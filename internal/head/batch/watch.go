package batch

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/slurm"
)

const (
	// Slurm rests for askEvery between questions, or after a change for leastRest. The questions
	// go on until nobody has looked for lingering, so one viewer costs it just what fifty do.
	askEvery, leastRest, lingering = 3 * time.Second, 200 * time.Millisecond, 15 * time.Second
	// A view older than oldAfter, or than a change, is not shown until Slurm has had
	// answerPatience to give a new one.
	oldAfter, answerPatience = 15 * time.Second, 500 * time.Millisecond
)

// ErrSilent says that a question to Slurm is still open.
var ErrSilent = errors.New("the controller of Slurm has not answered yet")

// A View is what Slurm last said. It never changes.
type View struct {
	// Time is when, and zero if it never has.
	Time   time.Time
	Jobs   []slurm.Listed
	Nodes  []slurm.Node
	Queues []slurm.Queue
	// Known has the Jobs again, and those that ended in the last minutes.
	Known []slurm.Detailed
	// Err says why there is nothing newer, such as slurm.ErrAbsent, slurm.ErrDown or ErrSilent.
	Err error
}

// A Watch shares one view of Slurm between all who look, and asks nothing while nobody does.
type Watch struct {
	Client func() slurm.Client

	read func(slurm.Client) View // stands in for readView in virtual time

	mu               sync.Mutex
	view             *View
	looked, answered time.Time
	// changes counts the calls of Changed, and covered is how many came before the view.
	changes, covered int
	changed          chan struct{} // nil unless the questions are going on
	// awaited is closed at the answer that some wait for, though not beyond awaitedUntil.
	awaited      chan struct{}
	awaitedUntil time.Time
}

// View returns at once, unless nobody has looked for a while or something was Changed.
func (w *Watch) View(ctx context.Context) *View {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.view == nil {
		w.view = &View{Err: ErrSilent}
	}
	if w.looked = time.Now(); w.changed == nil {
		w.changed = make(chan struct{}, 1)
		go w.follow(w.changed)
	}
	if time.Since(w.answered) < oldAfter && w.covered == w.changes {
		return w.view
	}
	if w.awaited == nil {
		w.awaited, w.awaitedUntil = make(chan struct{}), time.Now().Add(answerPatience)
	}
	awaited, patience := w.awaited, time.After(time.Until(w.awaitedUntil))
	w.mu.Unlock()
	select {
	case <-awaited:
	case <-ctx.Done():
	case <-patience:
	}
	w.mu.Lock()
	if w.view.Err == nil && time.Since(w.answered) >= oldAfter {
		old := *w.view
		old.Err, w.view = ErrSilent, &old
	}
	return w.view
}

// Changed has the next look ask anew.
func (w *Watch) Changed() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.changes++
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

func (w *Watch) follow(changed chan struct{}) {
	read := w.read
	if read == nil {
		read = readView
	}
	for {
		w.mu.Lock()
		if time.Since(w.looked) > lingering {
			w.changed = nil
			w.mu.Unlock()
			return
		}
		changes := w.changes
		select {
		case <-changed:
		default:
		}
		w.mu.Unlock()
		w.take(read(w.Client()), changes)
		time.Sleep(leastRest)
		select {
		case <-changed:
		case <-time.After(askEvery - leastRest):
		}
	}
}

func (w *Watch) take(next View, changes int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := next.Err; errors.Is(err, slurm.ErrAbsent) {
		next = View{Err: err}
	} else if err != nil {
		next = *w.view
		next.Err = err
	}
	w.view, w.answered, w.covered = &next, time.Now(), changes
	if w.awaited != nil && changes == w.changes {
		close(w.awaited)
		w.awaited = nil
	}
}

// readView needs no time limit, since each of the client's commands has one.
func readView(client slurm.Client) View {
	ctx, v := context.Background(), View{Time: time.Now()}
	if v.Known, v.Err = client.Known(ctx); v.Err == nil {
		v.Jobs = slurm.Unended(v.Known)
		v.Nodes, v.Err = client.Nodes(ctx, "")
	}
	if v.Err == nil {
		v.Queues, v.Err = client.Queues(ctx)
	}
	return v
}
