package connect

import (
	"io"
	"sync"
	"time"
)

// A Tail drains a process's stderr and keeps the end of it.
type Tail struct {
	ended chan struct{}
	mu    sync.Mutex
	kept  []byte
}

// NewTail begins to drain stderr.
func NewTail(stderr io.Reader) *Tail {
	t := &Tail{ended: make(chan struct{})}
	go func() {
		defer close(t.ended)
		_ = Pump(t, stderr)
	}()
	return t
}

func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, p...)
	t.kept = t.kept[max(0, len(t.kept)-1024):]
	return len(p), nil
}

// Settle waits a moment for stderr to end.
func (t *Tail) Settle() {
	select {
	case <-t.ended:
	case <-time.After(time.Second): // something that the process started holds it open
	}
}

// Bytes returns what is kept.
func (t *Tail) Bytes() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.kept
}
