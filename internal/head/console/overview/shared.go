package overview

import (
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
)

// mostShared is how many different things of one sort can be in use at once.
const mostShared = 1000

// shared makes each value once for all who want it. Errors are shared as well.
type shared[K comparable, V any] struct {
	// A value that is no longer fresh is made again. While it is still usable, nobody waits for that.
	fresh, usable time.Duration
	// turns has room for as many as may be made at once.
	turns chan struct{}

	mu      sync.Mutex
	entries map[K]*entry[V]
	swept   time.Time
}

type entry[V any] struct {
	value  V
	err    error
	made   time.Time
	making chan struct{} // nil unless it is being made
}

// get may call build, with the last value if that is still kept.
func (s *shared[K, V]) get(key K, build func(last V) (V, error)) (none V, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[key]
	if e == nil {
		if s.sweep(); len(s.entries) >= mostShared {
			return none, api.Errorf(http.StatusTooManyRequests, "too many different things are being asked for; try again in a few seconds")
		}
		e = &entry[V]{}
		s.entries[key] = e
	}
	age := time.Since(e.made)
	if age >= s.fresh && e.making == nil {
		e.making = make(chan struct{})
		go s.remake(e, e.value, build)
	}
	if making := e.making; age >= s.usable {
		s.mu.Unlock()
		<-making
		s.mu.Lock()
	}
	return e.value, e.err
}

func (s *shared[K, V]) remake(e *entry[V], last V, build func(V) (V, error)) {
	s.turns <- struct{}{}
	value, err := build(last)
	<-s.turns
	s.mu.Lock()
	defer s.mu.Unlock()
	close(e.making)
	*e = entry[V]{value: value, err: err, made: time.Now()}
}

func (s *shared[K, V]) sweep() {
	if s.entries == nil {
		s.entries = map[K]*entry[V]{}
	}
	if time.Since(s.swept) >= s.fresh {
		s.swept = time.Now()
		maps.DeleteFunc(s.entries, func(_ K, e *entry[V]) bool { return e.making == nil && time.Since(e.made) > 3*s.usable })
	}
}
