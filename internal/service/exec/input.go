package exec

import (
	"io"

	"github.com/huddle-hpc/huddle/internal/link"
)

// stdinPieces may wait on the node. With so few, it can always read on to a stop.
const stdinPieces = 8

// A Window is the root's count of the pieces of input that the node has not taken.
type Window chan struct{}

// NewWindow returns an empty window.
func NewWindow() Window { return make(Window, stdinPieces) }

// Send sends a piece once the node has room for it.
func (w Window) Send(stream *link.Stream, kind link.Kind, piece []byte) error {
	select {
	case w <- struct{}{}:
	case <-stream.Context().Done():
	}
	return stream.Send(kind, piece)
}

// Taken is called when the node says that it took a piece.
func (w Window) Taken() {
	select {
	case <-w:
	default:
	}
}

// An Input holds, on the node, what a Window has sent. It is closed at the input's end.
type Input chan []byte

// NewInput returns an input with room for a whole window.
func NewInput() Input { return make(Input, stdinPieces) }

// Feed passes the pieces to a child, and answers each with a message of the kind taken.
func (in Input) Feed(stdin io.WriteCloser, stream *link.Stream, taken link.Kind) {
	for {
		select {
		case <-stream.Context().Done():
			return
		case piece, more := <-in:
			if !more {
				stdin.Close()
				return
			}
			if _, err := stdin.Write(piece); err != nil || stream.Send(taken, nil) != nil {
				return
			}
		}
	}
}
