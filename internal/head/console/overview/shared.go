package overview

import (
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
)

// shared makes each value once for all who want it. Errors are shared as well.
type shared[K comparable, V any] struct {
	// A value that is no longer fresh is made again. While it is still usable, nobody waits for that.
	fresh, usable time.Duration
	// turns has room for as many as may be made at once.
	turns chan struct{}
	// mostEach is how many values are kept for one account. Its next takes the place of its oldest.
	mostEach int

	mu      sync.Mutex
	entries map[K]*entry[V]
	brought map[string][]K // by each account, the oldest first
	swept   time.Time
}

type entry[V any] struct {
	value  V
	err    error
	made   time.Time
	making chan struct{} // nil unless it is being made
}

// get may call build, with the last value if that is still kept.
func (s *shared[K, V]) get(account string, key K, build func(last V) (V, error)) (none V, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[key]
	if e == nil {
		if s.sweep(); !s.makeRoom(account) {
			return none, api.Errorf(http.StatusTooManyRequests, "your account has %d different questions open; wait for their answers", s.mostEach)
		}
		e = &entry[V]{}
		s.entries[key], s.brought[account] = e, append(s.brought[account], key)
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

// makeRoom fails if all of the account's values are being made.
func (s *shared[K, V]) makeRoom(account string) bool {
	keys := s.brought[account]
	if len(keys) < s.mostEach {
		return true
	}
	oldest := slices.IndexFunc(keys, func(key K) bool { return s.entries[key].making == nil })
	if oldest >= 0 {
		delete(s.entries, keys[oldest])
		s.brought[account] = slices.Delete(keys, oldest, oldest+1)
	}
	return oldest >= 0
}

func (s *shared[K, V]) sweep() {
	if s.entries == nil {
		s.entries, s.brought = map[K]*entry[V]{}, map[string][]K{}
	}
	if time.Since(s.swept) < s.fresh {
		return
	}
	s.swept = time.Now()
	for account, keys := range s.brought {
		s.brought[account] = slices.DeleteFunc(keys, func(key K) bool {
			if e := s.entries[key]; e.making == nil && time.Since(e.made) > 3*s.usable {
				delete(s.entries, key)
			}
			return s.entries[key] == nil
		})
	}
}
