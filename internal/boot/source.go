package boot

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"

	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/swarm"
)

// A ticket is all that it takes to read and verify one version of an image.
type ticket struct {
	Line  Line
	Size  int64
	Token swarm.Token
	Index Manifest
}

// A source reads from the head, and verifies nothing.
type source struct {
	ticket
	waiter *waiter
}

func (s *source) dial(ctx context.Context, forSwarm bool) (io.ReadWriteCloser, error) {
	raw, err := dialHead(ctx, s.Line)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { raw.Close() })()
	conn := swarm.Plain(raw)
	if err = (PiecesCall{PiecesProtocol, s.Line.Image, s.Line.Version, s.Token.Proof(raw), forSwarm}).write(conn); err == nil {
		err = readVerdict(conn)
	}
	if err != nil {
		raw.Close()
		return nil, err
	}
	return conn, nil
}

func readVerdict(conn io.Reader) error {
	var line []byte
	for next := make([]byte, 1); len(line) < link.MaxReason; line = append(line, next[0]) {
		if _, err := io.ReadFull(conn, next); err != nil {
			return err
		}
		if next[0] == '\n' {
			break
		}
	}
	if len(line) > 0 {
		return Refusal(line)
	}
	return nil
}

// read fills the buffers with what follows a span's offset, on conn or else on a new
// connection. It returns the one that it used.
func (s *source) read(ctx context.Context, conn io.ReadWriteCloser, span Span, into ...[]byte) (io.ReadWriteCloser, error) {
	for _, buffer := range into {
		span.Length += uint32(len(buffer))
	}
	err := s.waiter.persist(ctx, func() (err error) {
		if conn == nil {
			if conn, err = s.dial(ctx, false); err != nil {
				return err
			}
		}
		err = binary.Write(conn, binary.BigEndian, span)
		for i := 0; err == nil && i < len(into); i++ {
			_, err = io.ReadFull(conn, into[i])
		}
		if err != nil {
			conn.Close()
			conn = nil
		}
		return err
	})
	return conn, err
}

// manifest reads and verifies all of the image's hashes.
func (s *source) manifest(ctx context.Context) (m Manifest, err error) {
	m = Manifest{s.Size, make([]byte, s.Index.Size)}
	var conn io.ReadWriteCloser
	for at := 0; at < len(m.Hashes); at += MaxSpan {
		if conn, err = s.read(ctx, conn, Span{OfHashes: true, Offset: int64(at)}, m.Hashes[at:min(at+MaxSpan, len(m.Hashes))]); err != nil {
			return m, err
		}
	}
	if conn != nil {
		conn.Close()
	}
	if !bytes.Equal(m.Index().Hashes, s.Index.Hashes) {
		return m, errors.New("the image's hashes were changed on their way from the head")
	}
	return m, nil
}
