package sshlogin

import (
	"context"
	"fmt"
	"time"
)

// A timeout is the cause with which a deadline ends its context.
type timeout struct{ limit time.Duration }

func (t timeout) Error() string { return fmt.Sprintf("timed out after %v", t.limit) }

func (timeout) Unwrap() error { return context.DeadlineExceeded }

// withDeadline counts ticks rather than reading the clock, so that neither the
// time while paused holds nor the time spent under Ctrl-Z is charged to a login.
func withDeadline(ctx context.Context, limit time.Duration, paused func() bool) (context.Context, func()) {
	const ticks = 20
	ctx, cancel := context.WithCancelCause(ctx)
	left := ticks
	every(ctx, func() time.Duration { return limit / ticks }, func() (again bool) {
		if !paused() {
			if left--; left == 0 {
				cancel(timeout{limit})
			}
		}
		return true
	})
	return ctx, func() { cancel(nil) }
}

// every calls tick until that has had enough, or the context ends. It holds no goroutine in between, and
// does not make up for ticks that it missed.
func every(ctx context.Context, interval func() time.Duration, tick func() (again bool)) {
	time.AfterFunc(interval(), func() {
		if ctx.Err() == nil && tick() {
			every(ctx, interval, tick)
		}
	})
}
