package mp

import "slices"

// arrive gives a new message to the first receive that selects it, or else holds it.
func (e *engine) arrive(p *peer, h *header) bool {
	if h.call == 0 && h.element.size() == 0 {
		return false
	}
	e.arrived++
	r := e.taker(p, h)
	if r != nil && h.kind == eagerFrame { // the common case needs no held message
		e.repay(p, h)
		if err := e.match(r, p, h); err != nil {
			e.finish(r, err)
		} else {
			r.stage, r.arrival, p.into = filling, e.arrived, r
		}
		return true
	}
	m := e.transfer()
	m.header, m.peer, m.held, m.arrival, m.stage = *h, p, true, e.arrived, unasked
	if h.kind == eagerFrame {
		e.lend(m, int(h.size))
		m.stage, p.into = filling, m
	}
	p.held.push(m)
	e.deliver(m, r)
	return true
}

// taker removes and returns the first posted receive that selects a message.
func (e *engine) taker(p *peer, h *header) *transfer {
	for r := e.posted.first; r != nil; r = r.next {
		if r.wants(p, h) {
			r.unlist()
			return r
		}
	}
	return nil
}

func (t *transfer) wants(p *peer, h *header) bool {
	return (t.peer == p || t.peer == nil) && t.selects(h)
}

// deliver gives a held message to its taker or, without one, shows it to those who probe.
func (e *engine) deliver(m, taker *transfer) {
	if taker != nil {
		e.take(taker, m)
		return
	}
	e.probes = slices.DeleteFunc(e.probes, func(probe *transfer) bool {
		found := probe.wants(m.peer, &m.header)
		if found {
			e.show(probe, m)
		}
		return found
	})
}

func (e *engine) show(probe, m *transfer) {
	probe.header, probe.peer = m.header, m.peer
	e.finish(probe, nil)
}

// find returns the oldest held message that a receive selects.
func (e *engine) find(r *transfer) (found *transfer) {
	sources := e.known
	if r.peer != nil {
		sources = e.peers[r.peer.rank:][:1]
	}
	for _, p := range sources {
		for m := p.held.first; m != nil; m = m.next {
			if r.selects(&m.header) {
				if found == nil || m.arrival < found.arrival {
					found = m
				}
				break
			}
		}
	}
	return found
}

func (e *engine) post(r *transfer) {
	if m := e.find(r); m != nil {
		e.take(r, m)
		return
	}
	r.stage = posted
	e.posted.push(r)
}

// match ties a receive to a message, and says if it cannot have the bytes.
func (e *engine) match(r *transfer, p *peer, h *header) (err error) {
	switch {
	case r.call != 0:
		if !r.sameCall(h) || h.size != uint64(len(r.buf)) {
			err = e.disagreement(&r.header, p.rank, h)
		}
	case r.element != h.element:
		err = mismatchf("rank %d sent %v with tag %d, but rank %d receives %v", p.rank, h.element, h.tag, e.rank, r.element)
	case h.size > uint64(len(r.buf)):
		size := h.element.size()
		err = mismatchf("rank %d sent %d %v with tag %d, but rank %d has room for %d", p.rank, int(h.size)/size, h.element, h.tag, e.rank, len(r.buf)/size)
	}
	r.header, r.peer = *h, p
	return err
}

// take gives a held message to a receive, however much of it has come.
func (e *engine) take(r, m *transfer) {
	p := m.peer
	if err := e.match(r, p, &m.header); err != nil {
		e.drop(m)
		e.finish(r, err)
		return
	}
	r.arrival = m.arrival
	r.fill(m.buf[:m.moved])
	switch m.stage {
	case done:
		e.finish(r, nil)
	case unasked:
		e.accept(r)
	default:
		e.succeed(m, r)
	}
	e.release(m)
}

// succeed makes heir take the bytes that were coming for t.
func (e *engine) succeed(t, heir *transfer) {
	if heir.granted, heir.copied = t.granted, t.copied; t.granted {
		copy(heir.buf, t.buf[:t.size])
	}
	if heir.stage = t.stage; t.stage == filling {
		t.peer.into = heir
	} else {
		t.peer.expected[t.id] = heir
	}
}

// drop throws a held message away.
func (e *engine) drop(m *transfer) {
	switch m.stage {
	case unasked:
		e.tell(m.peer, header{kind: refuseFrame, id: m.id}, nil)
	case expected, filling: // it stays until its bytes have come
		m.unlist()
		e.repay(m.peer, &m.header)
		m.orphan = true
		return
	}
	e.release(m)
}

func (e *engine) release(m *transfer) {
	m.unlist()
	e.repay(m.peer, &m.header)
	e.recycle(m)
}

// repay returns a message's credit: with the next frame, or by itself once much is owed.
func (e *engine) repay(p *peer, h *header) {
	if h.kind != eagerFrame {
		return
	}
	if p.owed += int(h.size) + messageCost; p.owed >= e.credit/2 {
		e.tell(p, header{kind: creditFrame}, nil)
	}
}
