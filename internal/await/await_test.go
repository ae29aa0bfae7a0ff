package await

import (
	"context"
	"errors"
	"testing"
)

func TestLateValueIsDiscarded(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cause, release, discarded := errors.New("enough"), make(chan struct{}), make(chan int)
	got, err := Call(ctx, func() (int, error) {
		cancel(cause)
		<-release
		return 7, nil
	}, func(value int) { discarded <- value })
	close(release)
	if late := <-discarded; got != 0 || !errors.Is(err, cause) || late != 7 {
		t.Fatalf("got %d, %v, and discarded %d", got, err, late)
	}
}
