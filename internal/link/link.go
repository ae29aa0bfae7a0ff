// Package link carries many streams of messages over one byte stream.
//
// Only the upper end opens streams. Messages of a stream arrive in order. Each
// stream has its own credit, so a slow reader stops its own sender and nobody
// else: the link itself always reads. Both ends send heartbeats, and any byte
// counts as a sign of life, so a slow link is not a lost one. The other end is
// not trusted: whatever it sends, memory stays bounded.
//
// A Link does not own its byte stream. Close that when the Link's context ends.
package link

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// MaxMessage is the largest payload of a message or header.
	MaxMessage = 256 << 10
	// backlog is how much may wait to be written before senders pause.
	backlog = 256 << 10
	// A link beats this many times within its limit of silence.
	beats = 6
)

// The causes with which a link ends.
var (
	ErrClosed   = errors.New("connection closed")
	ErrSilent   = errors.New("no sign of life")
	ErrProtocol = errors.New("protocol error")
)

// A Link is one end of a connection. It is safe for concurrent use.
type Link struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	handle  func(*Stream) // nil at the upper end
	patient bool
	heard   atomic.Bool

	mu      sync.Mutex
	streams map[uint32]*Stream
	lastID  uint32
	out     []byte
	queued  sync.Cond // out has grown
	drained sync.Cond // out was taken for writing
}

// New starts a link. The upper end passes a nil handle. At the lower end, handle
// is called for each new stream, in order; it must return without using the link.
func New(r io.Reader, w io.Writer, silence time.Duration, handle func(*Stream)) *Link {
	return (&Link{handle: handle}).start(r, w, silence)
}

// NewPatient is New for a byte stream whose end tells of the other side's death, as
// a Unix socket's does. It beats as often, but never gives up a silent peer.
func NewPatient(r io.Reader, w io.Writer, silence time.Duration, handle func(*Stream)) *Link {
	return (&Link{handle: handle, patient: true}).start(r, w, silence)
}

func (l *Link) start(r io.Reader, w io.Writer, silence time.Duration) *Link {
	l.streams = map[uint32]*Stream{}
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	l.queued.L, l.drained.L = &l.mu, &l.mu
	go l.read(r)
	go l.write(w)
	go l.watch(silence)
	return l
}

// Context ends, with the cause, when the link does.
func (l *Link) Context() context.Context { return l.ctx }

// Close ends the link and all its streams. The first cause is kept.
func (l *Link) Close(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cancel(cause)
	for _, s := range l.streams {
		s.end(context.Cause(l.ctx))
	}
	l.queued.Signal()
}

// Open starts a stream. If it fails, the other end was told nothing.
func (l *Link) Open(header []byte) (*Stream, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := context.Cause(l.ctx); err != nil {
		return nil, err
	}
	for l.lastID++; l.streams[l.lastID] != nil; l.lastID++ {
		continue // the ids have wrapped around
	}
	l.queue(frame{frameOpen, l.lastID, Message{Data: header}})
	return l.newStream(l.lastID, header), nil
}

// queue needs l.mu.
func (l *Link) queue(f frame) {
	l.out = f.appendTo(l.out)
	l.queued.Signal()
}

func (l *Link) write(w io.Writer) {
	var batch []byte
	for {
		l.mu.Lock()
		for len(l.out) == 0 && l.ctx.Err() == nil {
			l.queued.Wait()
		}
		if len(l.out) < cap(batch)/16 {
			batch = nil // the burst is over, so give its memory back
		}
		batch, l.out = l.out, batch[:0]
		l.drained.Broadcast()
		l.mu.Unlock()
		if l.ctx.Err() != nil {
			return
		}
		// After a failed write, messages may still be on their way in. The reader
		// ends the link when it has them all.
		_, _ = w.Write(batch)
	}
}

type listener struct {
	io.Reader
	heard *atomic.Bool
}

func (r listener) Read(p []byte) (int, error) {
	defer r.heard.Store(true)
	return r.Reader.Read(p)
}

func (l *Link) read(r io.Reader) {
	in := bufio.NewReader(listener{r, &l.heard})
	for l.ctx.Err() == nil {
		f, err := readFrame(in)
		if err == nil {
			err = l.receive(f)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = ErrClosed
		}
		if err != nil {
			l.Close(err)
		}
	}
}

func (l *Link) receive(f frame) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.streams[f.stream]
	switch {
	case f.typ == frameBeat || l.ctx.Err() != nil:
	case f.typ == frameOpen:
		if l.handle == nil || s != nil {
			return fmt.Errorf("%w: a stream was opened out of turn", ErrProtocol)
		}
		l.handle(l.newStream(f.stream, f.Data))
	case s == nil: // closed here while the frame was on its way
	case f.typ == frameMessage:
		return s.deliver(f.Message)
	case f.typ == frameCredit:
		if len(f.Data) != 4 {
			return fmt.Errorf("%w: malformed credit", ErrProtocol)
		}
		s.credit += int64(binary.BigEndian.Uint32(f.Data))
		s.changed.Broadcast()
	case len(f.Data) == 0:
		s.end(io.EOF)
	default:
		s.end(errors.New(string(f.Data[:min(len(f.Data), MaxReason)])))
	}
	return nil
}

// UntilTick makes all links tick together, on all machines whose clocks agree. A root
// then wakes once for all its nodes, and a parallel job is disturbed on all at once.
func UntilTick(interval time.Duration) time.Duration {
	now := time.Now()
	return now.Add(interval / 2).Truncate(interval).Add(interval).Sub(now)
}

// watch counts ticks and not time, so that a pause of this process blames nobody.
func (l *Link) watch(silence time.Duration) {
	for quiet := 0; quiet < beats-1; {
		select {
		case <-l.ctx.Done():
			return
		case <-time.After(UntilTick(silence / beats)):
		}
		if quiet++; l.heard.Swap(false) || l.patient {
			quiet = 0
		}
		l.mu.Lock()
		if len(l.out) == 0 {
			l.queue(frame{typ: frameBeat})
		}
		l.mu.Unlock()
	}
	l.Close(fmt.Errorf("%w for %v", ErrSilent, silence))
}
