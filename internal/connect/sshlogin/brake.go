package sshlogin

import (
	"context"
	"io"
	"sync"
	"time"
)

// A brake stops the reading of a wire while output that has arrived waits for its
// reader. The library would otherwise fill a window of 2 MiB for each node.
type brake struct {
	mu       sync.Mutex
	holders  map[*brakingReader]bool
	lifted   int
	released chan struct{} // nil while the brake is off
}

func (b *brake) hold(by *brakingReader, on bool) {
	b.change(func() {
		if delete(b.holders, by); on {
			b.holders[by] = true
		}
	})
}

// lift keeps the brake off until restore is called.
func (b *brake) lift() (restore func()) {
	b.change(func() { b.lifted++ })
	return func() { b.change(func() { b.lifted-- }) }
}

func (b *brake) change(update func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	update()
	switch on := len(b.holders) > 0 && b.lifted == 0; {
	case on && b.released == nil:
		b.released = make(chan struct{})
	case !on && b.released != nil:
		close(b.released)
		b.released = nil
	}
}

// set returns nil if the brake is off, or else a channel that closes when it comes off.
func (b *brake) set() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.released
}

func (b *brake) wait(ctx context.Context) {
	if released := b.set(); released != nil {
		select {
		case <-released:
		case <-ctx.Done():
		}
	}
}

// A brakingReader holds the brake from one Read to the next, and through the next
// if more may be buffered.
type brakingReader struct {
	stream io.Reader
	brake  *brake
	filled bool
}

func (r *brakingReader) release() { r.brake.hold(r, false) }

func (r *brakingReader) Read(p []byte) (int, error) {
	stop := func() bool { return true }
	if r.filled {
		stop = time.AfterFunc(2*time.Millisecond, r.release).Stop // in case that was all
	} else {
		r.release()
	}
	n, err := r.stream.Read(p)
	stop()
	r.filled = n == len(p)
	r.brake.hold(r, true)
	return n, err
}
