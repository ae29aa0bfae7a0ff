package admit

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/words"
)

// spans are shared, since most connections are idle most of the time.
var spans = sync.Pool{New: func() any { return new([boot.MaxSpan]byte) }}

// servePieces sends an image to one who has its token.
func (s *Server) servePieces(ctx context.Context, conn net.Conn, call boot.PiecesCall) {
	d, err := s.open(versionName{call.Image, call.Version}, false)
	defer s.release(d)
	if call.Protocol != boot.PiecesProtocol {
		err = otherProtocol(call.Protocol, boot.PiecesProtocol)
	} else if err == nil && !d.token.Proves(call.Proof, conn) {
		err = refuse("%v is not the one that this node was admitted to", d.name)
	}
	if err != nil {
		fmt.Fprintln(conn, words.Line(err.Error()))
		return
	}
	if _, err = fmt.Fprintln(conn); err == nil && call.Swarm {
		_ = d.origin().Serve(ctx, conn) // it is for the node to complain
		return
	}
	for err == nil {
		var span boot.Span
		if err = binary.Read(conn, binary.BigEndian, &span); err == nil {
			err = d.send(conn, span)
		}
	}
}

func (d *delivery) send(w io.Writer, span boot.Span) error {
	var from io.ReaderAt = d.file
	if span.OfHashes {
		from = bytes.NewReader(d.manifest.Hashes)
	}
	if span.Length > boot.MaxSpan {
		return io.ErrShortBuffer
	}
	buffer := spans.Get().(*[boot.MaxSpan]byte)
	defer spans.Put(buffer)
	n, _ := from.ReadAt(buffer[:span.Length], span.Offset) // the node's hashes will tell
	clear(buffer[n:span.Length])
	_, err := w.Write(buffer[:span.Length])
	return err
}
