package tree

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/deploy"
)

const (
	// The smallest windows. A relay's is small, so that it hoards no nodes that
	// the relays it brings up could reach sooner.
	rootWindow, relayWindow = 32, 8
	// At this many logins a core, even the costliest connector meets its deadline.
	windowPerCore = 64
	windowTick    = 5 * time.Millisecond
)

// A window decides how many logins one machine makes at once. It grows while
// it is full and a core is idle, and shrinks while none is. A login that has used
// a quarter of its time is probably waiting for a dead node, and takes no room.
type window struct {
	machine Machine
	floor   int
	// resized is called, in order, whenever the number of logins allowed changes.
	resized func(allowed int)

	mu                             sync.Mutex
	size, active, stalled, sending int
	ticking                        bool
}

func newWindow(machine Machine, floor int, resized func(int)) *window {
	return &window{machine: machine, floor: floor, size: floor, resized: resized}
}

// enter counts a login until leave is called.
func (w *window) enter(timeout time.Duration) (leave func()) {
	var left, stalled bool
	w.change(func() { w.active++ })
	timer := time.AfterFunc(timeout/4, func() {
		w.change(func() {
			if stalled = !left && w.sending == 0; stalled {
				w.stalled++
			}
		})
	})
	return func() {
		timer.Stop()
		w.change(func() {
			left = true
			if w.active--; stalled {
				w.stalled--
			}
		})
	}
}

func (w *window) change(update func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := w.size + w.stalled
	update()
	if allowed := w.size + w.stalled; allowed != before {
		w.resized(allowed)
	}
	if !w.ticking && (w.full() || w.size > w.floor) {
		w.ticking = true
		time.AfterFunc(windowTick, func() { w.change(w.adapt) })
	}
}

func (w *window) full() bool { return w.active >= w.size+w.stalled }

func (w *window) adapt() {
	w.ticking = false
	step := max(1, w.size/8)
	switch {
	case w.active == 0 || w.sending > 0 || !w.machine.Idle():
		w.size = max(w.floor, w.size-step)
	case w.full():
		w.size = min(w.size+step, max(w.floor, windowPerCore*w.machine.Cores))
	}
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
