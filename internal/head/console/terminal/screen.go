package terminal

import (
	"bytes"
	"cmp"
	"context"
	"sync"
	"time"
)

const (
	// At least this much output is kept, which must be more than window and one write.
	kept = 256 << 10
	// window is how far the shell may be ahead of what the page has drawn.
	window = 128 << 10
)

// A screen is the end of a shell's output. Positions count bytes from the first.
type screen struct {
	lonely *time.Timer // runs while there is no viewer

	mu      sync.Mutex
	changed *sync.Cond
	recent  []byte
	total   int64
	shown   int64 // the most that any viewer was sent
	viewer  *viewer
	ended   string
}

type viewer struct{ sent, drawn int64 }

func newScreen(lonely *time.Timer) *screen {
	s := &screen{lonely: lonely}
	s.changed = sync.NewCond(&s.mu)
	return s
}

func (s *screen) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.changed.Broadcast()
}

func (s *screen) first() int64 { return s.total - int64(len(s.recent)) }

func (s *screen) Write(p []byte) (int, error) {
	s.update(func() {
		for s.viewer != nil && s.total-s.viewer.drawn >= window && s.ended == "" {
			s.changed.Wait()
		}
		if len(s.recent) > 2*kept && (s.viewer == nil || s.total-s.viewer.sent <= window) {
			// A page then starts at a line, and not inside a character or a control code.
			cut := len(s.recent) - kept - window
			cut += bytes.IndexByte(s.recent[cut:cut+window], '\n') + 1
			s.recent = s.recent[:copy(s.recent, s.recent[cut:])]
		}
		s.recent, s.total = append(s.recent, p...), s.total+int64(len(p))
	})
	return len(p), nil
}

func (s *screen) end(how string) { s.update(func() { s.ended = cmp.Or(s.ended, how) }) }

func (s *screen) ending() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ended
}

// attach takes the screen from any other viewer, for one that has the output up to from.
func (s *screen) attach(from int64) (v *viewer, hello notice) {
	s.update(func() {
		if from < s.first() || from > s.total {
			from = s.first()
		}
		v, hello = &viewer{from, from}, notice{From: &from, Old: s.shown}
		s.viewer = v
		s.lonely.Stop()
	})
	return v, hello
}

func (s *screen) detach(v *viewer) {
	s.update(func() {
		if s.viewer == v {
			s.viewer = nil
			s.lonely.Reset(abandoned)
		}
	})
}

func (s *screen) drawn(v *viewer, upTo int64) {
	s.update(func() { v.drawn = max(v.drawn, min(upTo, v.sent)) })
}

// next waits for output, or else returns the last notice.
func (s *screen) next(ctx context.Context, v *viewer) (output []byte, last notice, _ error) {
	defer context.AfterFunc(ctx, func() { s.update(func() {}) })()
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; ctx.Err() == nil; s.changed.Wait() {
		switch {
		case s.viewer != v:
			return nil, notice{Taken: true}, nil
		case v.sent < s.total:
			output = s.recent[v.sent-s.first():]
			output = bytes.Clone(output[:min(len(output), longestMessage)])
			v.sent += int64(len(output))
			s.shown = max(s.shown, v.sent)
			return output, last, nil
		case s.ended != "":
			return nil, notice{Ended: s.ended}, nil
		}
	}
	return nil, last, context.Cause(ctx)
}
