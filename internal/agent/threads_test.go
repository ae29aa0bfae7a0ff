package agent

import (
	"context"
	"runtime"
	"slices"
	"testing"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/tree"
)

func TestServicesAndRelaysHaveAllCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	threads := newThreads()
	var seen []int
	var look tree.Service = func(*link.Stream) error {
		seen = append(seen, runtime.GOMAXPROCS(0))
		return nil
	}
	_ = look(nil)
	_ = threads.forService(func(*link.Stream) error {
		_ = threads.forService(look)(nil)
		return look(nil)
	})(nil)
	_ = look(nil)
	_, _ = threads.forRelay(func(context.Context, connect.Ticket, connect.Asker) (connect.Login, error) {
		return nil, look(nil)
	})(t.Context(), connect.Ticket{}, nil)
	_ = threads.forService(look)(nil)
	_ = look(nil)
	if want := []int{1, 4, 4, 1, 4, 4, 4}; !slices.Equal(seen, want) {
		t.Errorf("had %v cores; want %v", seen, want)
	}
}
