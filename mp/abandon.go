package mp

import (
	"bytes"
	"slices"
)

// abandon ends a transfer that is under way, so that its slice is the program's again.
// What the peer already counts on is finished by an heir, with a buffer of its own.
func (e *engine) abandon(t *transfer, why error) {
	if t.granted && t.peer.link != nil {
		t.peer.link.Revoke()
	}
	switch {
	case t.stage == meeting:
	case t.stage == posted && t.list == nil:
		e.probes = slices.DeleteFunc(e.probes, func(probe *transfer) bool { return probe == t })
	case t.lasting && (t.stage == deferred || t.stage == queued): // it has been counted, so it must arrive
		e.bequeathSend(t)
	case t.stage == posted || t.stage == deferred:
		t.unlist()
	case t.stage == queued && t.moved == 0 && t.kind != dataFrame:
		e.unsend(t)
	case t.stage == queued || t.stage == offered:
		e.bequeathSend(t)
	default:
		e.bequeathReceive(t)
	}
	t.stage, t.err = done, why
}

// unsend takes back a frame of which nothing has been written.
func (e *engine) unsend(t *transfer) {
	p := t.peer
	t.unlist()
	e.roll.frames.sent--
	p.spent, p.owed = p.spent+int(t.credit), p.owed+int(t.credit)
	delete(e.pending, t.id)
	switch t.kind {
	case eagerFrame:
		p.credit += len(t.buf) + messageCost
	case offerFrame:
		p.offers--
		e.resume(p)
	}
}

func (e *engine) heir(t *transfer) *transfer {
	heir := e.transfer()
	heir.header, heir.peer, heir.moved, heir.stage = t.header, t.peer, t.moved, t.stage
	return heir
}

func (e *engine) bequeathSend(t *transfer) {
	heir := e.heir(t)
	heir.buf, heir.orphan, heir.copied = bytes.Clone(t.buf), true, t.copied
	if t.list != nil {
		t.list.insert(heir, t)
		t.unlist()
	}
	if e.pending[t.id] == t {
		e.pending[t.id] = heir
	}
	if t.kind == offerFrame && !t.lasting {
		e.tell(t.peer, header{kind: withdrawFrame, id: t.id}, nil)
	}
}

// bequeathReceive puts a message that has begun to arrive back, for the next receive.
func (e *engine) bequeathReceive(t *transfer) {
	heir := e.heir(t)
	e.lend(heir, int(t.size))
	copy(heir.buf, t.buf[:t.moved])
	e.succeed(t, heir)
	if t.call != 0 || t.kind == dataFrame { // part of a collective, or a window's reply
		heir.orphan = true
		return
	}
	heir.kind, heir.held, heir.arrival = offerFrame, true, t.arrival // its credit has been returned
	later := t.peer.held.first
	for later != nil && later.arrival < heir.arrival {
		later = later.next
	}
	t.peer.held.insert(heir, later)
	e.deliver(heir, e.taker(heir.peer, &heir.header))
}
