package proc

import (
	"errors"
	"sync"
	"time"
)

const (
	// After stallHint a listing goes on to the next process, and stallLimit later it
	// does without.
	stallHint, stallLimit = 10 * time.Millisecond, 2 * time.Second
	// maxStalls is how many reads may hang before no more command lines are tried.
	maxStalls = 128
)

var errStalled = errors.New("an earlier read still hangs")

type file struct {
	pid  int
	name string
}

// stalls keeps reads from piling up. One that hangs cannot be ended and holds a
// thread, for as long as the agent lives if need be.
type stalls struct {
	mu    sync.Mutex
	began map[file]time.Time
}

// guard calls read, unless an earlier read of the file is known to hang.
func (s *stalls) guard(f file, read func() error) error {
	s.mu.Lock()
	if s.began == nil {
		s.began = map[file]time.Time{}
	}
	began, busy := s.began[f]
	if !busy {
		s.began[f] = time.Now()
		defer func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(s.began, f)
		}()
	}
	s.mu.Unlock()
	if busy && time.Since(began) >= stallLimit {
		return errStalled
	}
	return read()
}

func (s *stalls) crowded() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.began) >= maxStalls
}
