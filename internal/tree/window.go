package tree

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/deploy"
)

// How many logins a parent makes at once however busy it is. Where every node
// relays it takes few, so as not to hoard nodes that new relays could reach sooner.
const rootFloor, namedFloor, sharedFloor = 32, 16, 2

const (
	// At this many logins a core, even the costliest connector meets its deadline.
	windowPerCore           = 64
	windowTick, slowestTick = 5 * time.Millisecond, 500 * time.Millisecond
)

// An appetite is what a machine says about its room for logins.
type appetite struct {
	// Stalled logins have used a quarter of their time. They are probably waiting
	// for dead nodes, and do not count against the floor.
	Stalled int
	// Wanted is how many logins it would like at once; zero while its cores are busy.
	Wanted int
}

func (a appetite) allows(floor int) int { return max(floor+max(a.Stalled, 0), a.Wanted) }

// A window paces one machine's logins by its load. Whenever a core is idle it asks
// for a batch more, and the batch doubles for as long as the core stays idle.
type window struct {
	machine Machine
	changed func(appetite) // called in order

	mu              sync.Mutex
	appetite        appetite
	active, sending int
	batch, entered  int // asked for at the last tick, and come since
	ticking         bool
	grown           time.Time // when a look at the load last let a login in
}

// enter counts a login until leave is called.
func (w *window) enter(timeout time.Duration) (leave func()) {
	var left, stalled bool
	w.change(func() {
		if !w.ticking {
			w.grown = time.Now()
		}
		w.active++
		w.entered++
	})
	timer := time.AfterFunc(timeout/4, func() {
		w.change(func() {
			if stalled = !left && w.sending == 0; stalled {
				w.appetite.Stalled++
			}
		})
	})
	return func() {
		timer.Stop()
		w.change(func() {
			left = true
			if w.active--; stalled {
				w.appetite.Stalled--
			}
		})
	}
}

func (w *window) change(update func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := w.appetite
	update()
	if w.appetite != before {
		w.changed(w.appetite)
	}
	if !w.ticking && (w.active > 0 || w.batch > 0) {
		w.ticking = true
		// Looking costs a wake-up, so it grows rarer for as long as it changes nothing.
		time.AfterFunc(min(max(windowTick, time.Since(w.grown)/4), slowestTick), func() { w.change(w.adapt) })
	}
}

func (w *window) adapt() {
	most := windowPerCore * w.machine.Cores
	switch {
	case w.active == 0 || w.sending > 0 || !w.machine.Idle():
		w.batch, w.appetite.Wanted = 0, 0
	case w.entered >= w.batch:
		w.batch, w.grown = min(max(1, 2*w.batch), most), time.Now()
		fallthrough
	default:
		w.appetite.Wanted = min(w.active+w.batch, most+w.appetite.Stalled)
	}
	w.ticking, w.entered = false, 0
}

// watching wraps a source. While agents are being sent, an idle core means a busy
// network, and more logins would only slow them down.
func (w *window) watching(source deploy.Source) deploy.Source { return watchedSource{source, w} }

type watchedSource struct {
	deploy.Source
	window *window
}

func (s watchedSource) Copy(ctx context.Context, arch string, to io.Writer) error {
	s.window.change(func() { s.window.sending++ })
	defer s.window.change(func() { s.window.sending-- })
	return s.Source.Copy(ctx, arch, to)
}
