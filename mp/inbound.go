package mp

import (
	"errors"
	"math"

	"github.com/huddle-hpc/huddle/mp/internal/wire"
)

const (
	stagingSize = 128 << 10
	// firstRead is how much is read along with a header. The rest of a body goes straight to its place.
	firstRead = 16<<10 + headerSize
	maxText   = 2 << 10 // of an error that is passed on
)

var errProtocol = errors.New("it broke the protocol")

// read takes one piece from a peer, and reports whether there was any.
func (e *engine) read(p *peer) bool {
	if p.link == nil {
		return false
	}
	room := e.staging[:firstRead]
	if t := p.into; p.left >= firstRead && t != nil && t.combine == nil && !t.held && len(p.rest) == 0 {
		room = t.buf[t.moved:][:p.left]
	} else if p.left >= firstRead {
		room = e.staging
	}
	piece := p.link.Read(room[len(p.rest):])
	if piece == nil {
		if err := p.link.Err(); err != nil {
			e.lose(p, err)
		}
		return false
	}
	e.order()
	if len(p.rest) > 0 { // only TCP cuts so, and it reads into room
		piece = room[:copy(room, p.rest)+len(piece)]
	}
	rest, ok := e.parse(p, piece)
	p.rest = append(p.rest[:0], rest...)
	p.link.Release()
	if !ok {
		e.lose(p, errProtocol)
	}
	return true
}

func (e *engine) parse(p *peer, piece []byte) (rest []byte, ok bool) {
	for len(piece) > 0 {
		if p.left == 0 {
			if len(piece) < headerSize {
				break
			}
			var h header
			piece = piece[copy(h.bytes(), piece):]
			if h.size > math.MaxInt || !e.begin(p, &h) {
				return nil, false
			}
			p.left, p.coming = h.bodySize(), h.kind
		}
		n, t := min(len(piece), p.left), p.into
		if t != nil && n < p.left && (t.combine != nil || t.held) {
			n &^= wire.Unit - 1
		}
		if t != nil {
			t.fill(piece[:n])
		}
		if piece, p.left = piece[n:], p.left-n; p.left > 0 {
			break
		}
		if !p.coming.ofRoll() {
			e.roll.frames.heard++
		}
		if p.into = nil; t != nil {
			e.filled(t)
		}
	}
	return piece, true
}

func (t *transfer) fill(piece []byte) {
	if len(piece) == 0 {
		return
	}
	if place := t.buf[t.moved:][:len(piece)]; t.combine != nil {
		t.combine(place, piece)
	} else if &place[0] != &piece[0] {
		copy(place, piece)
	}
	t.moved += len(piece)
}

// begin acts on a header, says where the body goes, and reports whether the frame made sense.
func (e *engine) begin(p *peer, h *header) bool {
	p.credit += int(h.credit)
	switch h.kind {
	case eagerFrame:
		p.spent += int(h.size) + messageCost
		return h.size <= maxEager && p.spent <= e.credit && e.arrive(p, h)
	case offerFrame:
		return e.arrive(p, h)
	case acceptFrame, refuseFrame, shareFrame, pulledFrame:
		return e.answered(p, h)
	case pushedFrame:
		return e.pushed(p, h)
	case dataFrame:
		t := p.expected[h.id]
		if t == nil || t.size != h.size {
			return false
		}
		delete(p.expected, h.id)
		t.stage, t.granted, p.into = filling, false, t
	case withdrawFrame:
		for m := p.held.last; m != nil; m = m.prev {
			if m.stage == unasked && m.id == h.id {
				e.drop(m)
				break
			}
		}
	case putFrame, getFrame, addFrame:
		return e.serveWindow(p, h)
	case rollFrame:
		e.callRoll()
	case brokenFrame, presentFrame, farewellFrame:
		if h.size > maxText {
			return false
		}
		e.collect(p, h, make([]byte, h.size))
	case nudgeFrame:
		e.announce()
	case returnedFrame:
		p.returned, p.handling = true, h.tag == 1
		e.announce()
	default:
		return h.kind == creditFrame
	}
	return true
}

// collect takes in the body of a frame that is for the engine itself.
func (e *engine) collect(p *peer, h *header, body []byte) {
	t := e.transfer()
	t.header, t.peer, t.buf, t.stage, t.orphan = *h, p, body, filling, true
	p.into = t
}

func (e *engine) filled(t *transfer) {
	switch t.kind {
	case putFrame:
		e.tell(t.peer, header{kind: dataFrame, id: t.id | replyBit}, nil)
	case addFrame:
		e.addToWindow(t)
	case brokenFrame:
		e.heardBroken(t)
	case presentFrame:
		e.heardPresent(t)
	case farewellFrame:
		e.heardFarewell(t)
	}
	e.finish(t, nil)
}
