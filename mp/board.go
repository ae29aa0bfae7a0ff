package mp

import (
	"context"
	"math/bits"

	"github.com/huddle-hpc/huddle/mp/internal/wire"
)

// A job on one node does not pass the data of its reductions from rank to rank. All lay it on
// a board, and the last to come combines it. So each rank runs once and is woken once.

const (
	// From this size, the ranks share the combining, which takes a second round.
	minShared = 16 << 10
	// boardBytes is how much all ranks together lay out at a time, so that it stays in the cache.
	boardBytes = 4 << 20
)

// meetAtBoard gives the world a board if it can use one.
func (c *Comm) meetAtBoard(ctx context.Context) error {
	e := c.engine
	if c.Size() <= 2 || c.Size() > wire.Seats || e.spansNodes() {
		return nil
	}
	board, err := e.port.Board(ctx, e.cards[0])
	e.enter()
	defer e.mu.Unlock()
	if err != nil {
		e.unreachable(0, err)
		return e.wait(ctx, &transfer{stage: posted, patient: true}) // for the verdict
	}
	c.board, e.board = board, board
	return nil
}

// meet is a round at the board. The last rank checks that all are in the same call, and combines so many bytes of each.
func (k *call) meet(size int, combine combiner) {
	e, b := k.engine, k.board
	if k.check(e.failure); k.err != nil {
		return
	}
	copy(b.Seats[k.rank].Label[:], k.what.bytes())
	e.order()
	round, last := b.Arrive(k.Size())
	defer e.order()
	if !last {
		t := e.transfer()
		t.header, t.number, t.stage, t.round = k.what, k.number, meeting, round
		k.await(t)
		k.check(e.failure) // the board goes with the job
		return
	}
	for rank := range k.Size() {
		var theirs header
		if copy(theirs.bytes(), b.Seats[rank].Label[:]); !k.what.sameCall(&theirs) {
			k.err = e.disagreement(&k.what, rank, &theirs)
			return
		}
	}
	k.combineSeats(0, size, combine)
	for dozers := b.End(); dozers != 0; dozers &= dozers - 1 {
		e.tell(e.peer(bits.TrailingZeros32(dozers)), header{kind: nudgeFrame}, nil)
	}
}

// combineSeats goes through the seats in order, a piece at a time, so that the result stays in the nearest cache.
func (k *call) combineSeats(from, to int, combine combiner) {
	const piece = 8 << 10
	for ; from < to; from += piece {
		result := k.board.Result[from:min(from+piece, to)]
		seat := func(rank int) []byte { return k.board.Seats[rank].Bytes[from:][:len(result)] }
		rank, soFar := 1, seat(0)
		for ; k.what.op == Sum && rank+3 <= k.Size(); rank, soFar = rank+3, result {
			elements[k.what.element].sum4(result, soFar, seat(rank), seat(rank+1), seat(rank+2))
		}
		for copy(result, soFar); rank < k.Size(); rank++ {
			combine(result, seat(rank))
		}
	}
}

func (k *call) foldAtBoard(data []byte, combine combiner) {
	b, most := k.board, min(boardBytes/k.Size()&^4095, wire.SeatSize)
	for k.err == nil {
		part := data[:min(len(data), most)]
		if copy(b.Seats[k.rank].Bytes[:], part); len(part) < minShared {
			k.meet(len(part), combine)
		} else if k.meet(0, nil); k.err == nil {
			share := (len(part)/k.Size() + 64) &^ 63
			k.combineSeats(share*k.rank, min(share*(k.rank+1), len(part)), combine)
			k.meet(0, nil)
		}
		if k.err != nil {
			return
		}
		if data = data[copy(part, b.Result[:]):]; len(data) == 0 {
			return
		}
	}
}
