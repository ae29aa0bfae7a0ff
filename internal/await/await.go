// Package await puts a context on calls that take none, and on pauses.
package await

import (
	"context"
	"sync"
	"time"
)

// Call returns what call returns, or the context's cause if that ends first. The
// call then runs on, and a value that it still yields goes to discard, if given.
func Call[T any](ctx context.Context, call func() (T, error), discard func(T)) (T, error) {
	var value, zero T
	if ctx.Err() != nil {
		return zero, context.Cause(ctx)
	}
	result := make(chan error)
	go func() {
		var err error
		value, err = call()
		select {
		case result <- err:
		case <-ctx.Done():
			if err == nil && discard != nil {
				discard(value)
			}
		}
	}()
	select {
	case err := <-result:
		return value, err
	case <-ctx.Done():
		return zero, context.Cause(ctx)
	}
}

// Pause waits that long, and reports false if the context has ended.
func Pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
	return ctx.Err() == nil
}

// Glance is how often progress is looked at.
const Glance = 250 * time.Millisecond

// Every calls do after each pause, until stop is called. stop waits for a call that has begun.
func Every(pause time.Duration, do func()) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var calling sync.WaitGroup
	calling.Go(func() {
		for Pause(ctx, pause) {
			do()
		}
	})
	return func() {
		cancel()
		calling.Wait()
	}
}
