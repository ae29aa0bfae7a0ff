package batch

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/slurm"
)

const (
	// askEvery bounds the load on Slurm, however many look.
	askEvery = 2 * time.Second
	// A view older than waitAfter is not shown until Slurm has had answerPatience to give a new one.
	waitAfter, answerPatience = 10 * time.Second, 500 * time.Millisecond
)

var errSilent = errors.New("the controller of Slurm has not answered yet")

// A View is what Slurm last said. It never changes.
type View struct {
	// Time is when, and zero if it never has.
	Time   time.Time
	Jobs   []slurm.Listed
	Nodes  []slurm.Node
	Queues []slurm.Queue
	// Known has the Jobs again, and those that ended in the last minutes.
	Known []slurm.Detailed
	// Err says why there is nothing newer, such as slurm.ErrAbsent or slurm.ErrDown.
	Err error
}

// A Watch shares one view of Slurm between all who look, and asks nothing while nobody does.
type Watch struct {
	Client func() slurm.Client

	mu     sync.Mutex
	view   *View
	asked  time.Time
	asking chan struct{} // closed at the answer, and nil between questions
}

// View returns at once, unless nobody has looked for a while or something was Changed.
func (w *Watch) View(ctx context.Context) *View {
	w.mu.Lock()
	if w.view == nil {
		w.view = &View{Err: errSilent}
	}
	idle := time.Since(w.asked)
	if w.asking == nil && idle >= askEvery {
		w.asking = make(chan struct{})
		go w.ask(*w.view)
	}
	view, asking := w.view, w.asking
	w.mu.Unlock()
	if asking == nil || idle < waitAfter {
		return view
	}
	select {
	case <-asking:
	case <-ctx.Done():
	case <-time.After(answerPatience):
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.view
}

// Changed has the next look ask anew.
func (w *Watch) Changed() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.asked = time.Time{}
}

func (w *Watch) ask(last View) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	client, next := w.Client(), View{Time: time.Now()}
	if next.Known, next.Err = client.Known(ctx); next.Err == nil {
		next.Jobs = slurm.Unended(next.Known)
		next.Nodes, next.Err = client.Nodes(ctx, "")
	}
	if next.Err == nil {
		next.Queues, next.Err = client.Queues(ctx)
	}
	if errors.Is(next.Err, slurm.ErrAbsent) {
		next = View{Err: next.Err}
	} else if next.Err != nil {
		last.Err = next.Err
		next = last
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	close(w.asking)
	w.view, w.asked, w.asking = &next, time.Now(), nil
}
