package mp

import "slices"

// send starts a message on its way. While credit lasts a short one goes whole, and otherwise it is offered.
func (e *engine) send(t *transfer) {
	p := t.peer
	t.size = uint64(len(t.buf))
	if p.backlog.first != nil || !e.dispatch(t) {
		t.stage = deferred
		p.backlog.push(t)
	}
}

func (e *engine) dispatch(t *transfer) bool {
	p, cost, grant := t.peer, len(t.buf)+messageCost, t.grant()
	switch {
	case !t.sync && grant == 0 && len(t.buf) <= e.credit/4 && cost <= p.credit:
		t.kind = eagerFrame
		p.credit -= cost
	case p.offers < maxOffers:
		t.kind, t.source, t.granted = offerFrame, grant, grant != 0
		p.offers++
		e.register(t)
	default:
		return false
	}
	if t.list != nil {
		t.unlist()
	}
	e.enqueue(t)
	return true
}

// register gives a transfer the id by which its answer will name it.
func (e *engine) register(t *transfer) {
	for t.id == 0 || e.pending[t.id] != nil {
		e.lastID++
		t.id = e.lastID &^ replyBit
	}
	e.pending[t.id] = t
}

// answered takes the answer to an offer.
func (e *engine) answered(p *peer, h *header) bool {
	t := e.pending[h.id]
	if t == nil || t.peer != p || t.stage != offered {
		return false
	}
	if h.kind == shareFrame {
		e.push(t, h.source)
		return true
	}
	delete(e.pending, h.id)
	p.offers--
	switch {
	case h.kind == acceptFrame || h.kind == pulledFrame && !t.copied:
		t.kind, t.granted = dataFrame, false
		e.enqueue(t)
	case h.kind == pulledFrame || t.call != 0: // of a refusal in a collective, the receiver tells all ranks
		e.finish(t, nil)
	default:
		e.finish(t, mismatchf("rank %d could not take a message of %d %v with tag %d", p.rank, len(t.buf)/t.element.size(), t.element, t.tag))
	}
	e.resume(p)
	return true
}

// resume sends what waited for an offer to be answered.
func (e *engine) resume(p *peer) {
	for more := true; more && p.backlog.first != nil; {
		more = e.dispatch(p.backlog.first)
	}
}

// tell sends a frame that nobody waits for. The body must not change.
func (e *engine) tell(p *peer, h header, body []byte) {
	if p.toldBye || p.gone {
		return
	}
	t := e.transfer()
	t.header, t.peer, t.buf, t.orphan = h, p, body, true
	t.size = uint64(len(body))
	e.enqueue(t)
}

func (e *engine) enqueue(t *transfer) {
	p := t.peer
	t.stage, t.moved = queued, 0
	t.credit = uint32(p.owed)
	p.spent, p.owed = p.spent-p.owed, 0
	if p.out.push(t); !t.kind.ofRoll() {
		e.roll.frames.sent++
	}
	if !p.isStalled {
		e.flush(p)
	}
}

// flush writes what fits, and reports whether anything did.
func (e *engine) flush(p *peer) (moved bool) {
	if p.link == nil {
		return false
	}
	for t := p.out.first; t != nil; t = p.out.first {
		head, body := t.bytes(), t.buf[:t.bodySize()]
		e.order()
		n := p.link.Write(head[min(t.moved, headerSize):], body[max(t.moved-headerSize, 0):])
		if n == 0 {
			if !p.isStalled {
				p.isStalled, e.stalled = true, append(e.stalled, p)
			}
			return moved
		}
		if t.moved, moved = t.moved+n, true; t.moved == headerSize+len(body) {
			e.written(t)
		}
	}
	return moved
}

func (e *engine) written(t *transfer) {
	t.unlist()
	switch t.moved = 0; t.kind {
	case offerFrame:
		t.stage = offered
	case putFrame, getFrame, addFrame:
		e.awaitReply(t)
	default:
		e.finish(t, nil)
	}
}

func (e *engine) flushStalled() (moved bool) {
	if len(e.stalled) == 0 {
		return false
	}
	e.stalled = slices.DeleteFunc(e.stalled, func(p *peer) bool {
		moved = e.flush(p) || moved
		p.isStalled = p.link != nil && p.out.first != nil
		return !p.isStalled
	})
	return moved
}
