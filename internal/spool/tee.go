package spool

import (
	"fmt"
	"io"
	"sync"
)

// maxLead is how far the fastest reader may run ahead once all have begun.
const maxLead = 64 << 20

// A Tee gives one input, whole, to a known number of readers, which may begin at
// any time. The input is read only as fast as the fastest of them asks, and is held
// until the slowest has had it.
type Tee struct {
	source io.Reader

	mu      sync.Mutex
	changed sync.Cond
	held    *Buffer
	base    int64 // where held begins in the input
	err     error // what ended the input
	pulling bool
	piece   []byte
	coming  int // readers that have not begun
	behind  int // readers that have begun and have some of held left to read
	readers int // that have begun and not closed
}

// NewTee prepares for so many readers. Each must be got with Reader, and closed.
func (s *Store) NewTee(source io.Reader, readers int) *Tee {
	t := &Tee{source: source, held: s.NewBuffer(), coming: readers, piece: make([]byte, blockSize)}
	t.changed.L = &t.mu
	return t
}

// Reader returns the next reader. Close may be called during a Read, and ends it.
func (t *Tee) Reader() io.ReadCloser {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.coming--
	t.readers++
	if t.end() > 0 {
		t.behind++
	}
	return &teeReader{tee: t}
}

func (t *Tee) end() int64 { return t.base + t.held.Len() }

// mayPull frees what all readers have had, and tells whether to read more.
func (t *Tee) mayPull() bool {
	if t.coming == 0 && t.behind == 0 {
		t.base = t.end()
		t.held.Reset()
	}
	return !t.pulling && (t.coming > 0 || t.held.Len() < maxLead)
}

// pull runs by itself, since the source may block for longer than any reader lives.
func (t *Tee) pull() {
	n, err := t.source.Read(t.piece)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.readers+t.coming == 0 {
		return
	}
	written, full := t.held.Write(t.piece[:n])
	if full != nil {
		err = fmt.Errorf("%w for nodes that have not started", full)
	}
	if written > 0 {
		t.behind = t.readers
	}
	t.pulling, t.err = false, err
	t.changed.Broadcast()
}

type teeReader struct {
	tee    *Tee
	offset int64
	closed bool
}

func (r *teeReader) Read(p []byte) (int, error) {
	t := r.tee
	t.mu.Lock()
	defer t.mu.Unlock()
	for !r.closed && r.offset == t.end() && t.err == nil {
		if t.mayPull() {
			t.pulling = true
			go t.pull()
		}
		t.changed.Wait()
	}
	switch {
	case r.closed:
		return 0, io.ErrClosedPipe
	case r.offset == t.end():
		return 0, t.err
	}
	n, err := t.held.ReadAt(p[:min(int64(len(p)), t.end()-r.offset)], r.offset-t.base)
	if r.offset += int64(n); r.offset == t.end() {
		t.behind--
	}
	return n, err
}

func (r *teeReader) Close() error {
	t := r.tee
	t.mu.Lock()
	defer t.mu.Unlock()
	if !r.closed {
		r.closed = true
		if t.readers--; r.offset < t.end() {
			t.behind--
		}
		t.changed.Broadcast()
	}
	return nil
}
