// Package link carries many streams of messages over one byte stream.
//
// Only the upper end opens streams. Messages of a stream arrive in order. Each
// stream has its own credit, so a slow reader stops its own sender and nobody
// else: the link itself always reads. Both ends send heartbeats, and any byte
// counts as a sign of life, so a slow link is not a lost one. The other end is
// not trusted: whatever it sends, memory stays bounded.
//
// A Link does not own its byte stream. Close that when the Link's context ends. It reads
// each frame in two parts, so give it a buffered reader where a read is a system call.
// An idle link has one goroutine and no buffers, since a head holds thousands.
package link

import (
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
	w       io.Writer
	ctx     context.Context
	cancel  context.CancelCauseFunc
	handle  func(*Stream) // nil at the upper end
	patient bool
	silence time.Duration
	squad   int64
	heard   atomic.Bool

	mu      sync.Mutex
	streams map[uint32]*Stream
	lastID  uint32
	out     *[]byte   // nil while nothing waits to be written
	writing bool      // a goroutine has taken it on to empty out
	drained sync.Cond // out was taken for writing
	ticker  *time.Timer
	quiet   int // ticks since the other end was heard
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
	l.mu.Lock()
	defer l.mu.Unlock()
	l.streams, l.silence, l.drained.L = map[uint32]*Stream{}, silence, &l.mu
	if l.handle == nil {
		l.squad = started.Add(1) / squadSize % squads
	}
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	l.w, l.ticker = w, time.AfterFunc(l.untilTick(), l.tick)
	go l.read(listener{r, &l.heard})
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
	l.ticker.Stop()
}

// Open starts a stream. If it fails, the other end was told nothing.
func (l *Link) Open(header []byte) (*Stream, error) {
	if err := checkSize(header); err != nil {
		return nil, err
	}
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

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// queue needs l.mu.
func (l *Link) queue(f frame) {
	if l.out == nil {
		l.out = buffers.Get().(*[]byte)
	}
	if *l.out = f.appendTo(*l.out); !l.writing {
		l.writing = true
		go l.write()
	}
}

func (l *Link) write() {
	for batch := l.takeBatch(); batch != nil; batch = l.takeBatch() {
		// After a failed write, messages may still be on their way in. The reader
		// ends the link when it has them all.
		_, _ = l.w.Write(*batch)
		*batch = (*batch)[:0]
		buffers.Put(batch)
	}
}

// takeBatch returns nil when the writer is to end.
func (l *Link) takeBatch() (batch *[]byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.writing = l.out != nil && l.ctx.Err() == nil; l.writing {
		batch, l.out = l.out, nil
		l.drained.Broadcast()
	}
	return batch
}

type listener struct {
	io.Reader
	heard *atomic.Bool
}

func (r listener) Read(p []byte) (int, error) {
	defer r.heard.Store(true)
	return r.Reader.Read(p)
}

func (l *Link) read(in io.Reader) {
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

// At an upper end, thousands of links tick in squads, each a little earlier than the last,
// since all at once would hold up the process's other work.
const squadSize, squads = 64, 32

var started atomic.Int64

func (l *Link) untilTick() time.Duration {
	interval := l.silence / beats
	return UntilTick(interval) - time.Duration(l.squad)*interval/(4*squads)
}

// tick counts itself and not time, so that a pause of this process blames nobody.
func (l *Link) tick() {
	l.mu.Lock()
	if l.quiet++; l.heard.Swap(false) || l.patient {
		l.quiet = 0
	}
	lost, idle := l.quiet >= beats-1, !l.writing
	if l.out == nil {
		l.writing = true
		l.queue(frame{typ: frameBeat})
	}
	if !lost && l.ctx.Err() == nil {
		l.ticker.Reset(l.untilTick())
	}
	l.mu.Unlock()
	if lost {
		l.Close(fmt.Errorf("%w for %v", ErrSilent, l.silence))
	} else if idle {
		l.write() // this goroutine is the timer's own, and the next tick does not wait for it
	}
}
