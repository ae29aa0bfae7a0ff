package mp

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
)

// takeIn gives bytes to a rank that has a window and a receive, and says what became of them.
func takeIn(t *testing.T, pieces ...[]byte) string {
	window, got := make([]byte, 64), make([]byte, 32)
	e := &engine{
		credit: minCredit, peers: make([]*peer, 2), cancel: func(error) {},
		pending: map[uint32]*transfer{}, windows: map[uint64][]byte{5: window}, broken: map[uint64]breakage{},
	}
	p := e.meet(1)
	e.post(&transfer{header: header{element: elementOf[byte](), tag: AnyTag}, buf: got})
	var rest []byte
	for _, piece := range pieces {
		var ok bool
		if rest, ok = e.parse(p, slices.Concat(rest, piece)); !ok {
			return "refused"
		}
	}
	held := 0
	for m := p.held.first; m != nil; m = m.next {
		held += len(m.buf)
	}
	if held > e.credit || len(rest) >= headerSize {
		t.Errorf("%d bytes are held, and %d left over", held, len(rest))
	}
	return fmt.Sprintf("%x %x %d %v %d %t", window, got, held, e.failure, len(e.broken), p.returned)
}

func FuzzFrames(f *testing.F) {
	for kind := eagerFrame; kind <= returnedFrame; kind++ {
		h := header{kind: kind, element: elementOf[byte](), size: 1, id: 1}
		if kind == putFrame || kind == addFrame || kind == getFrame {
			h.comm = 5
		}
		f.Add(bytes.Repeat(slices.Concat(h.bytes(), []byte{7}[:h.bodySize()]), 2), uint(9))
	}
	f.Fuzz(func(t *testing.T, stream []byte, cut uint) {
		cut %= uint(len(stream) + 1)
		if whole, parts := takeIn(t, stream), takeIn(t, stream[:cut], stream[cut:]); whole != parts {
			t.Errorf("whole: %s\n cut at %d: %s", whole, cut, parts)
		}
	})
}
