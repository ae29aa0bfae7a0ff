package mp

import (
	"errors"
	"slices"
)

// A breakage makes a Comm's collectives fail, from one on.
type breakage struct {
	from uint64
	why  error
}

// hopeless says why a transfer will never end.
func (e *engine) hopeless(t *transfer) error {
	if e.failure != nil {
		return e.failure
	}
	if b, ok := e.broken[t.comm]; ok && t.call != 0 && t.number >= b.from {
		return b.why
	}
	p := t.peer
	if t.stage == meeting && !e.board.Ended(t.round) {
		if i := slices.IndexFunc(e.known, func(p *peer) bool { return p.returned }); i >= 0 {
			p = e.known[i]
		}
	}
	unmatched := t.stage == meeting || t.stage == posted || t.stage == deferred || t.stage == offered || t.stage == queued && t.kind == offerFrame
	switch {
	case !unmatched || t.lasting || p == nil || !p.returned:
	case t.call != 0:
		return mismatchf("rank %d called %s, but rank %d has finished", e.rank, t.describeCall(), p.rank)
	case !p.handling:
		return &RankError{p.rank, "has finished, and this call waits for it"}
	}
	return nil
}

// fail ends the job. Each rank that hears of it tells all that it has links with.
func (e *engine) fail(why *RankError) {
	if e.failure == nil {
		e.failure = why
		e.cancel(why)
		e.leave()
		e.announce()
	}
}

func (e *engine) leave() {
	e.leaving = true
	for _, p := range e.known {
		e.sayFarewell(p)
	}
}

func (e *engine) sayFarewell(p *peer) {
	h, text := header{kind: farewellFrame}, ""
	if why, ok := errors.AsType[*RankError](e.failure); ok {
		h.tag, text = int32(why.Rank), why.Cause
	}
	e.tell(p, h, clip(text))
	p.toldBye = true
}

func clip(text string) []byte { return []byte(text[:min(len(text), maxText)]) }

func (e *engine) heardFarewell(t *transfer) {
	if t.peer.saidBye = true; len(t.buf) > 0 {
		e.fail(&RankError{int(t.tag), string(t.buf)})
	}
}

// breakComm fails a collective and those after it, here and, by way of the tree, on every rank.
func (e *engine) breakComm(comm, from uint64, why error) {
	if b, ok := e.broken[comm]; ok && b.from <= from || e.failure != nil {
		return
	}
	e.broken[comm] = breakage{from, why}
	h := header{kind: brokenFrame, comm: comm, extra: from}
	if errors.Is(why, ErrMismatch) {
		h.tag = 1
	}
	for _, p := range e.known {
		if e.Watches(p.rank) {
			e.tell(p, h, clip(why.Error()))
		}
	}
	e.announce()
}

func (e *engine) heardBroken(t *transfer) {
	why := errors.New(string(t.buf))
	if t.tag == 1 {
		why = mismatch(t.buf)
	}
	e.breakComm(t.comm, t.extra, why)
}

func (e *engine) tellReturned(p *peer) {
	h := header{kind: returnedFrame}
	if e.handlers > 0 {
		h.tag = 1
	}
	if p.rank != e.rank {
		e.tell(p, h, nil)
	}
}

func (e *engine) disagreement(own *header, rank int, theirs *header) error {
	return mismatchf("rank %d called %s, but rank %d called %s", e.rank, own.describeCall(), rank, theirs.describeCall())
}
