package mp

import "math/bits"

// A stage is where a transfer is.
type stage uint8

const (
	done     stage = iota
	deferred       // a send in its peer's backlog
	queued         // a frame in its peer's out
	offered        // a send that waits to be accepted
	posted         // a receive that waits for a message
	unasked        // an offer that waits for a receive
	expected       // waits for a data frame
	filling        // its peer's next bytes are for it
	meeting        // waits for the end of a round at the board
)

// A transfer is a send, a receive, a frame of the engine's own, or a message that no receive
// has taken yet. engine.mu guards it.
type transfer struct {
	header        // of the frame to send; or what a receive selects, and then what it got
	peer    *peer // nil while a receive may take from any
	buf     []byte
	moved   int      // bytes written, header included, or bytes of buf filled
	combine combiner // if set, the receiver calls it in place of copying
	stage   stage
	err     error

	sync    bool   // a send that must not go eagerly
	granted bool   // the peer may copy to or from buf
	copied  bool   // this side has copied its part
	orphan  bool   // nobody waits for it
	held    bool   // a message that waits for a receive
	pooled  bool   // buf is from the engine's pool
	lasting bool   // it goes on after the peer's function has returned
	patient bool   // its goroutine sleeps at once
	parked  bool   // its goroutine sleeps
	endless bool   // and its context cannot end
	round   uint32 // at the board
	number  uint64 // of a collective on its Comm
	arrival uint64 // the place of a message among all that the rank got

	wake       chan struct{}
	list       *list
	prev, next *transfer
}

// A list is a queue of transfers that can also lose one from its middle.
type list struct{ first, last *transfer }

func (l *list) push(t *transfer) { l.insert(t, nil) }

func (l *list) insert(t, before *transfer) {
	t.list, t.next = l, before
	if before == nil {
		t.prev, l.last = l.last, t
	} else {
		t.prev, before.prev = before.prev, t
	}
	if t.prev == nil {
		l.first = t
	} else {
		t.prev.next = t
	}
}

func (t *transfer) unlist() {
	if t.prev == nil {
		t.list.first = t.next
	} else {
		t.prev.next = t.next
	}
	if t.next == nil {
		t.list.last = t.prev
	} else {
		t.next.prev = t.prev
	}
	t.list, t.prev, t.next = nil, nil, nil
}

// A pool keeps transfers and buffers for reuse, so that steady traffic allocates nothing.
type pool struct {
	spare   []*transfer
	buffers [bits.UintSize][][]byte // by the logarithm of their capacity
	kept    int                     // bytes
}

const (
	maxSpare = 4096
	maxKept  = 16 << 20
)

func (p *pool) transfer() *transfer {
	if len(p.spare) == 0 {
		return new(transfer)
	}
	t := p.spare[len(p.spare)-1]
	p.spare = p.spare[:len(p.spare)-1]
	return t
}

// lend gives a transfer a buffer of its own.
func (p *pool) lend(t *transfer, size int) {
	if size == 0 || size > maxEager {
		t.buf = make([]byte, size)
		return
	}
	class := bits.Len(uint(size - 1))
	if free := p.buffers[class]; len(free) > 0 {
		t.buf, p.buffers[class] = free[len(free)-1][:size], free[:len(free)-1]
		p.kept -= cap(t.buf)
	} else {
		t.buf = make([]byte, size, 1<<class)
	}
	t.pooled = true
}

func (p *pool) recycle(t *transfer) {
	if t.pooled && p.kept < maxKept {
		class := bits.Len(uint(cap(t.buf) - 1))
		p.buffers[class] = append(p.buffers[class], t.buf)
		p.kept += cap(t.buf)
	}
	wake := t.wake
	*t = transfer{}
	if t.wake = wake; len(p.spare) < maxSpare {
		p.spare = append(p.spare, t)
	}
}
