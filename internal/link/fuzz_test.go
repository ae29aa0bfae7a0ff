package link

import (
	"bytes"
	"context"
	"errors"
	"io"
	"testing"
)

func wire(frames ...frame) (data []byte) {
	for _, f := range frames {
		data = f.appendTo(data)
	}
	return data
}

func addFrames(f *testing.F) {
	opening, message := frame{frameOpen, 1, Message{Data: []byte("header")}}, frame{frameMessage, 1, Message{7, []byte("data")}}
	f.Add(wire(opening, message, frame{typ: frameBeat}, frame{frameClose, 1, Message{Data: []byte("why")}}))
	f.Add(wire(message, frame{frameCredit, 1, Message{Data: []byte{255, 255, 255, 255}}}, opening, opening))
	f.Add([]byte("Welcome to n1!\n"))
}

func FuzzFramesAreWrittenAsTheyWereRead(f *testing.F) {
	addFrames(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		in, again := bytes.NewReader(data), []byte{}
		for got, err := readFrame(in); err == nil; got, err = readFrame(in) {
			if again = got.appendTo(again); !bytes.Equal(again, data[:len(data)-in.Len()]) || len(got.Data) > MaxMessage {
				t.Fatalf("%+v is not what was read", got)
			}
			got.Recycle()
		}
	})
}

// The bytes come many times over, since it takes many to overdraw a stream.
func FuzzALinkHoldsNoMoreThanItsCredit(f *testing.F) {
	addFrames(f)
	f.Add(wire(frame{frameMessage, 1, Message{Data: make([]byte, 4<<10)}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, lower := range []bool{false, true} {
			var streams []*Stream
			in, peer := io.Pipe()
			var l *Link
			if lower {
				l = New(in, io.Discard, silence, func(s *Stream) { streams = append(streams, s) })
			} else {
				l = New(in, io.Discard, silence, nil)
				streams = append(streams, open(t, l, ""))
			}
			context.AfterFunc(l.Context(), func() { in.Close() })
			_, _ = peer.Write(bytes.Repeat(data, min(200, 1<<20/max(len(data), 1)))) // the link may end first
			peer.Close()
			<-l.Context().Done()
			if cause := context.Cause(l.Context()); !errors.Is(cause, ErrClosed) && !errors.Is(cause, ErrProtocol) {
				t.Fatalf("the link ended with %v", cause)
			}
			for _, s := range streams {
				var held, last int64
				m, err := s.Recv()
				for ; err == nil; m, err = s.Recv() {
					held, last = held+m.cost(), m.cost()
				}
				if held-last >= window || len(err.Error()) > MaxReason {
					t.Fatalf("a stream held %d bytes, and ended with %.100q", held, err)
				}
			}
		}
	})
}
