package link

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"sync"
)

const (
	// window is a stream's credit. A sender may overdraw it by one message.
	window = 256 << 10
	// messageCost is charged on top of the payload, so that tiny messages are bounded too.
	messageCost = 64
	// MaxReason is the most that is kept of an error's text.
	MaxReason = 2 << 10
	// chunk is the most that a Writer puts in one message.
	chunk = 32 << 10
)

// A Kind says what a message means. Each service has its own.
type Kind byte

// A Message is what a stream carries.
type Message struct {
	Kind Kind
	Data []byte
}

func (m Message) cost() int64 { return int64(len(m.Data) + messageCost) }

// Decode reads a message that was sent with SendJSON.
func (m Message) Decode(value any) error {
	if err := json.Unmarshal(m.Data, value); err != nil {
		return fmt.Errorf("%w: %w", ErrProtocol, err)
	}
	return nil
}

// Unexpected is the error for a message that has no place where it came.
func (m Message) Unexpected() error {
	return fmt.Errorf("%w: unexpected message of kind %d", ErrProtocol, m.Kind)
}

// A Stream is an ordered exchange of messages. It is safe for concurrent use.
type Stream struct {
	// Header is what the stream was opened with.
	Header []byte

	link   *Link
	id     uint32
	ctx    context.Context
	cancel context.CancelCauseFunc

	// All that follows is guarded by link.mu.
	changed  sync.Cond
	inbox    []Message
	ready    func() // set by WhenReady
	credit   int64  // what we may still send
	owed     int64  // received, and not yet given back as credit
	consumed int64  // the part of owed that has been read
}

func (l *Link) newStream(id uint32, header []byte) *Stream {
	s := &Stream{Header: header, link: l, id: id, credit: window}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.changed.L = &l.mu
	l.streams[id] = s
	return s
}

// Context ends as soon as either end closes the stream, even if messages are unread.
func (s *Stream) Context() context.Context { return s.ctx }

// Send queues one message, and waits if the other end is behind in reading.
func (s *Stream) Send(kind Kind, data []byte) error {
	if err := checkSize(data); err != nil {
		return err
	}
	s.link.mu.Lock()
	defer s.link.mu.Unlock()
	for s.ctx.Err() == nil {
		switch {
		case s.credit <= 0:
			s.changed.Wait()
		case s.link.out != nil && len(*s.link.out) >= backlog:
			s.link.drained.Wait()
		default:
			m := Message{kind, data}
			s.credit -= m.cost()
			s.link.queue(frame{frameMessage, s.id, m})
			return nil
		}
	}
	return context.Cause(s.ctx)
}

// checkSize refuses what the other end would take for the end of the whole link.
func checkSize(data []byte) error {
	if len(data) > MaxMessage {
		return fmt.Errorf("a message of %d bytes is over the limit of %d", len(data), MaxMessage)
	}
	return nil
}

// SendJSON sends a value.
func (s *Stream) SendJSON(kind Kind, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return s.Send(kind, data)
}

// Recv returns the next message. After the last one it returns io.EOF if the
// stream was closed without an error, and the error otherwise.
func (s *Stream) Recv() (Message, error) {
	s.link.mu.Lock()
	defer s.link.mu.Unlock()
	for len(s.inbox) == 0 {
		if err := context.Cause(s.ctx); err != nil {
			return Message{}, err
		}
		s.changed.Wait()
	}
	m := s.inbox[0]
	s.inbox[0] = Message{}
	s.inbox = s.inbox[1:]
	if s.consumed += m.cost(); s.consumed >= window/2 && s.ctx.Err() == nil {
		s.link.queue(frame{frameCredit, s.id, Message{Data: binary.BigEndian.AppendUint32(nil, uint32(s.consumed))}})
		s.owed -= s.consumed
		s.consumed = 0
	}
	return m, nil
}

// WhenReady calls f once, in a goroutine of its own, as soon as Recv would not wait. So a
// stream's one reader needs no goroutine between messages.
func (s *Stream) WhenReady(f func()) {
	s.link.mu.Lock()
	defer s.link.mu.Unlock()
	if s.ready = f; len(s.inbox) > 0 || s.ctx.Err() != nil {
		s.wake()
	}
}

func (s *Stream) wake() {
	if s.changed.Broadcast(); s.ready != nil {
		go s.ready()
		s.ready = nil
	}
}

// RecvJSON reads the next message, which must be of the given kind, into value.
func (s *Stream) RecvJSON(kind Kind, value any) error {
	m, err := s.Recv()
	if err != nil {
		return err
	}
	if m.Kind != kind {
		return m.Unexpected()
	}
	return m.Decode(value)
}

// Close ends both directions. The other end can still read what was sent, and
// then gets the text of err.
func (s *Stream) Close(err error) {
	s.link.mu.Lock()
	defer s.link.mu.Unlock()
	if s.ctx.Err() != nil {
		return
	}
	var reason []byte
	if err == nil {
		err = io.EOF
	} else if err != io.EOF { //nolint:errorlint // a wrapped EOF says more than the plain one
		reason = []byte(err.Error())
	}
	s.link.queue(frame{frameClose, s.id, Message{Data: reason[:min(len(reason), MaxReason)]}})
	s.end(err)
}

func (s *Stream) deliver(m Message) error {
	if s.owed >= window {
		return fmt.Errorf("%w: more was sent than the credit allows", ErrProtocol)
	}
	s.owed += m.cost()
	s.inbox = append(s.inbox, m)
	s.wake()
	return nil
}

func (s *Stream) end(cause error) {
	delete(s.link.streams, s.id)
	s.cancel(cause)
	s.wake()
	s.link.drained.Broadcast()
}

// Writer sends what is written to it as messages of one kind.
func (s *Stream) Writer(kind Kind) io.Writer { return writer{s, kind} }

type writer struct {
	stream *Stream
	kind   Kind
}

func (w writer) Write(p []byte) (int, error) {
	for done := 0; done < len(p); done += chunk {
		if err := w.stream.Send(w.kind, p[done:min(done+chunk, len(p))]); err != nil {
			return done, err
		}
	}
	return len(p), nil
}

// Splice joins a stream from above to one that leads further down, until either ends.
func Splice(above, below *Stream) {
	go func() { _ = forward(above, below) }() // its end shows in the other direction
	stop := context.AfterFunc(above.ctx, func() { below.Close(context.Cause(above.ctx)) })
	defer stop()
	err := forward(below, above)
	above.Close(err)
	below.Close(err)
}

func forward(from, to *Stream) error {
	for {
		m, err := from.Recv()
		if err == nil {
			err = to.Send(m.Kind, m.Data)
		}
		if err != nil {
			return err
		}
	}
}
