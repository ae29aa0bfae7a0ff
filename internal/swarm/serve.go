package swarm

import (
	"context"
	"io"
	"slices"
	"time"
)

const (
	beatInterval = time.Second
	// writeSize is how much is gathered for one write, if it is there already.
	writeSize = 128 << 10
)

// Serve answers one Fetch. It waits for pieces that are still wanted here, and leaves
// out those that it cannot supply. To stop it, end ctx and close conn.
func (h *Holder) Serve(ctx context.Context, conn io.ReadWriter) error {
	asked := h.newRequest()
	if _, err := io.ReadFull(conn, asked); err != nil {
		return err
	}
	s := server{Holder: h, conn: conn, reader: h.store.Open(), beats: time.NewTicker(beatInterval), squeezer: newSqueezer(h.packed)}
	defer s.reader.Close()
	defer s.beats.Stop()
	for b := range h.batches(asked) {
		if err := s.send(ctx, b); err != nil {
			return err
		}
	}
	return s.flush()
}

type server struct {
	*Holder
	conn     io.Writer
	reader   Reader
	beats    *time.Ticker
	squeezer squeezer
	out      []byte
}

func (s *server) send(ctx context.Context, b batch) error {
	for {
		available, changed := s.look(b)
		if changed == nil {
			if available != nil {
				s.read(*available)
			}
			break
		}
		if err := s.flush(); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-s.beats.C:
			s.out = append(s.out, encodingBeat)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	if len(s.out) < writeSize {
		select {
		case <-s.beats.C: // a slow disk must not look like a dead peer
		default:
			return nil
		}
	}
	return s.flush()
}

// look queues a recent frame, or else says what to read or what to wait for.
func (s *server) look(b batch) (available *batch, changed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if frame := s.recent.find(b); frame != nil {
		s.out = append(s.out, frame...)
		return nil, nil
	}
	if s.within(b, wanted).mask == 0 {
		return new(s.within(b, held)), nil
	}
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return nil, s.changed
}

func (s *server) read(b batch) {
	start := len(s.out)
	s.out = slices.Grow(s.out, frameHeader+s.size(b))[:start+frameHeader]
	for i := range b.pieces() {
		end := len(s.out) + int(s.pieces[i].Size)
		if s.reader.ReadPiece(i, s.out[len(s.out):end]) == nil {
			s.out = s.out[:end]
		} else {
			b.mask &^= 1 << (i - b.first)
		}
	}
	encoding := encodingPlain
	if packed := s.squeezer.squeeze(s.out[start+frameHeader:]); packed != nil {
		encoding, s.out = encodingZstd, append(s.out[:start+frameHeader], packed...)
	}
	putHeader(s.out[start:], encoding, b.mask)
}

func (s *server) flush() error {
	if len(s.out) == 0 {
		return nil
	}
	began := time.Now()
	n, err := s.conn.Write(s.out)
	s.squeezer.sent(n, time.Since(began))
	s.out = s.out[:0]
	return err
}
