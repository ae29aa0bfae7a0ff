package mp

import "github.com/huddle-hpc/huddle/mp/internal/wire"

// Within a node, a long message is copied once, by both ranks at the same time:
//
//	sender                     receiver
//	offer, with a grant    →
//	                       ←   share, with a grant
//	writes the first part      reads the second
//	pushed                 → ← pulled
//
// If the kernel refuses either copy, or a cancelled rank has revoked its grant, the whole
// message follows in a data frame.

const (
	// minDirect is the size from which that is faster than copying into shared memory and out again.
	minDirect = 32 << 10
	// headStart is how much the receiver reads before the sender has begun to write.
	headStart = 16 << 10
)

// cut is where the first part ends.
func (t *transfer) cut() uint64 { return (t.size - headStart) / 2 &^ 4095 }

// grant returns 0 for a message that cannot go directly.
func (t *transfer) grant() wire.Grant {
	if t.size < minDirect || t.combine != nil || t.peer.link == nil {
		return 0
	}
	return t.peer.link.Grant(t.buf)
}

// accept asks for the bytes of the offer that a receive has matched.
func (e *engine) accept(r *transfer) {
	p, answer := r.peer, header{kind: acceptFrame, id: r.id}
	r.stage, p.expected[r.id] = expected, r
	if own := r.grant(); own != 0 && r.source != 0 {
		r.granted = true
		e.tell(p, header{kind: shareFrame, id: r.id, source: own}, nil)
		if r.copied = p.link.Pull(r.buf[r.cut():r.size], r.source+wire.Grant(r.cut())); r.copied {
			answer.kind = pulledFrame
		}
	}
	e.tell(p, answer, nil)
}

func (e *engine) push(t *transfer, to wire.Grant) {
	if t.copied = t.source != 0 && t.peer.link.Push(t.buf[:t.cut()], to); t.copied {
		e.tell(t.peer, header{kind: pushedFrame, id: t.id}, nil)
	}
}

func (e *engine) pushed(p *peer, h *header) bool {
	r := p.expected[h.id]
	if r != nil && r.copied {
		delete(p.expected, r.id)
		r.moved = int(r.size)
		e.finish(r, nil)
	}
	return r != nil
}
