package agent

import (
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// rest is longer than top's interval, so that an agent being watched does not shrink.
const rest = 5 * time.Second

// A shrinker gives back the garbage that an idle agent would keep for minutes.
type shrinker struct {
	mu    sync.Mutex
	timer *time.Timer
}

// after returns a service that shrinks the agent once it has had a rest.
func (s *shrinker) after(service tree.Service) tree.Service {
	return func(stream *link.Stream) error {
		defer s.postpone()
		return service(stream)
	}
}

func (s *shrinker) postpone() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer != nil {
		s.timer.Stop()
	}
	s.timer = time.AfterFunc(rest, func() {
		runtime.GC() // pools are emptied by the second collection
		debug.FreeOSMemory()
	})
}
