package wire

import (
	"context"
	"math"
	"sync/atomic"
	"syscall"
	"unsafe"
)

const (
	// Seats is how many ranks a Board has room for.
	Seats = 32
	// SeatSize is how many bytes each can lay on it.
	SeatSize = 1 << 20
	// anySeat stands in a greeting for the rank of a caller that wants the board, and no link.
	anySeat = math.MaxUint32
)

// A Board is memory that several ranks of a node share, and meet at in rounds.
// Only the pages that they use are ever allocated.
type Board struct {
	arrivals atomic.Uint32 // in this round
	_        [slotSize - 4]byte
	rounds   atomic.Uint32 // that have ended
	blocked  atomic.Uint32 // some thread sleeps on rounds
	dozers   atomic.Uint32 // a bit for each rank that must be told by other means
	_        [slotSize - 12]byte
	Result   [SeatSize]byte
	Seats    [Seats]struct {
		Label [48]byte
		_     [line - 48]byte
		Bytes [SeatSize + 4096 + line]byte // staggered, or all seats would compete for the same lines of a cache
	}
}

const boardSize = int(unsafe.Sizeof(Board{}))

// Board maps the board of the rank whose card is given, which may be the caller.
func (p *Port) Board(ctx context.Context, card Card) (*Board, error) {
	conn, segment, err := p.call(ctx, card, anySeat)
	if err != nil {
		return nil, err
	}
	conn.Close()
	defer syscall.Close(segment)
	memory, err := mapSegment(segment, boardSize)
	return (*Board)(memory), err
}

// Arrive returns the number of the round, and whether the caller is the last of so many. That one must End it.
func (b *Board) Arrive(ranks int) (round uint32, last bool) {
	return b.rounds.Load(), b.arrivals.Add(1) == uint32(ranks)
}

// End lets the others go on, and returns a bit for each that called Doze.
func (b *Board) End() (dozers uint32) {
	b.arrivals.Store(0)
	b.rounds.Add(1)
	if b.blocked.Load() != 0 && b.blocked.Swap(0) != 0 {
		wakeAll(&b.rounds)
	}
	if b.dozers.Load() == 0 {
		return 0
	}
	return b.dozers.Swap(0)
}

// Ended reports whether a round has.
func (b *Board) Ended(round uint32) bool { return b.rounds.Load() != round }

// Doze has the next End name a rank.
func (b *Board) Doze(rank int) { b.dozers.Or(1 << rank) }

// Bed is where a thread can wait for the end of a round.
func (b *Board) Bed(round uint32) Bed {
	b.blocked.Store(1)
	return Bed{&b.rounds, round}
}

// Close unmaps the board.
func (b *Board) Close() { unmapSegment(unsafe.Pointer(b), boardSize) }
