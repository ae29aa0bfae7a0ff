package spool

import (
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	segmentSize = 1 << 20
	// Once all have begun, the fastest reader waits for the slowest at maxLead,
	// unless the slowest has read nothing for maxIdle.
	maxLead = 64 << 20
	maxIdle = time.Second
)

// A Tee gives one input, whole, to a known number of readers, which may begin at
// any time. The input is read only as fast as the fastest of them asks, and up to
// MaxBuffer of it is held until the slowest has had it.
type Tee struct {
	source io.Reader
	store  *Store
	piece  []byte

	mu          sync.Mutex
	changed     sync.Cond
	first, last *segment
	held        int64
	slowestRead time.Time
	coming      int // readers that have not begun
	pulling     bool
	err         error // what ended the input
}

type segment struct {
	*Buffer
	next    *segment
	readers int // that are in it, or will begin in it
}

// NewTee prepares for so many readers. Each must be got with Reader, and closed.
func (s *Store) NewTee(source io.Reader, readers int) *Tee {
	first := &segment{Buffer: s.NewBuffer(), readers: readers}
	t := &Tee{source: source, store: s, piece: make([]byte, blockSize), first: first, last: first, coming: readers}
	t.changed.L = &t.mu
	return t
}

// Reader returns the next reader. Close may be called during a Read, and ends it.
func (t *Tee) Reader() io.ReadCloser {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.coming--
	return &teeReader{tee: t, in: t.first}
}

// leave frees what all readers have had.
func (t *Tee) leave(s *segment) {
	for s.readers--; t.first.readers == 0 && t.first.next != nil; t.first = t.first.next {
		t.held -= t.first.Len()
		t.first.Reset()
		t.changed.Broadcast()
	}
}

// demand reads more of the input if that is allowed now.
func (t *Tee) demand() {
	switch idle := time.Since(t.slowestRead); {
	case t.pulling:
	case t.coming > 0 && t.held >= MaxBuffer:
		t.err = fmt.Errorf("more than %d GiB would have to be held for nodes that have not started", MaxBuffer>>30)
		t.changed.Broadcast()
	case t.coming > 0 || t.held < maxLead || idle >= maxIdle && t.held < MaxBuffer:
		t.pulling = true
		go t.pull()
	}
}

// pull runs by itself, since the source may block for longer than any reader lives.
func (t *Tee) pull() {
	n, err := t.source.Read(t.piece)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.first.readers == 0 {
		return
	}
	if t.last.Len() >= segmentSize {
		t.last.Seal()
		t.last.next = &segment{Buffer: t.store.NewBuffer()}
		t.last = t.last.next
	}
	written, full := t.last.Write(t.piece[:n])
	if t.held += int64(written); full != nil {
		err = full
	}
	t.pulling, t.err = false, err
	t.changed.Broadcast()
}

// wait also ends after a while, since the slowest reader may have fallen idle.
func (t *Tee) wait() {
	if !t.pulling {
		defer time.AfterFunc(maxIdle, t.changed.Broadcast).Stop()
	}
	t.changed.Wait()
}

type teeReader struct {
	tee    *Tee
	in     *segment // nil once closed
	offset int64
}

func (r *teeReader) Read(p []byte) (int, error) {
	t := r.tee
	t.mu.Lock()
	defer t.mu.Unlock()
	for {
		switch s := r.in; {
		case s == nil:
			return 0, io.ErrClosedPipe
		case r.offset < s.Len():
			if s == t.first {
				t.slowestRead = time.Now()
			}
			n, err := s.ReadAt(p[:min(int64(len(p)), s.Len()-r.offset)], r.offset)
			r.offset += int64(n)
			return n, err
		case s.next != nil:
			r.in, r.offset = s.next, 0
			r.in.readers++
			t.leave(s)
		case t.err != nil:
			return 0, t.err
		default:
			if t.demand(); t.err == nil {
				t.wait()
			}
		}
	}
}

func (r *teeReader) Close() error {
	t := r.tee
	t.mu.Lock()
	defer t.mu.Unlock()
	if r.in != nil {
		t.leave(r.in)
		r.in = nil
		t.changed.Broadcast()
	}
	return nil
}
