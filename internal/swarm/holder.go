// Package swarm moves verified data from machine to machine. It knows no tree and
// no files: only a list of pieces, peers, and a token that they share.
//
// A [Holder] has some pieces and wants others. It fetches them in order from one
// source, and passes each on as soon as it has checked its hash, so holders in a
// chain all finish at about the same time. No peer is trusted with more than the
// data itself. A [Conductor] tells each holder where to fetch, and moves those that
// crawl or fail out of the others' way.
package swarm

import (
	"crypto/sha256"
	"iter"
	"math/bits"
	"sync"
)

const (
	// MaxPiece is the largest size of a piece.
	MaxPiece = 1 << 20
	// BlockSize is how much of smaller pieces travels, and is compressed, together.
	// Each holder in a chain delays the data by the time that one block takes.
	BlockSize = 32 << 10
	// blockPieces is the width of a mask.
	blockPieces = 64
)

// A Hash is a SHA-256, unless a holder was given another function.
type Hash = [sha256.Size]byte

// A Piece is the unit that is verified.
type Piece struct {
	Size int32
	Hash Hash
}

// A Store keeps a holder's pieces.
type Store interface {
	// WritePiece is given verified pieces in rising order, and must not keep data.
	// A piece that it refuses is not fetched again.
	WritePiece(index int, data []byte) error
	// Open is called once for each peer that is served. Readers run beside WritePiece.
	Open() Reader
}

// A Reader reads pieces in rising order.
type Reader interface {
	ReadPiece(index int, into []byte) error
	Close()
}

type state byte

const (
	held state = iota
	wanted
	missing
)

// A batch is some pieces of one block.
type batch struct {
	first int // the block's first piece
	mask  uint64
}

func (b batch) pieces() iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := b.mask; rest != 0 && yield(b.first+bits.TrailingZeros64(rest)); rest &= rest - 1 {
			continue
		}
	}
}

// Progress is how far a holder has come.
type Progress struct {
	Position int   // of the first piece that it wants
	Left     int64 // bytes that it wants
	Wire     int64 // bytes that have arrived, as they were sent
}

// A Holder is one machine's part of a transfer. It is safe for concurrent use, but
// fetches from one source at a time.
type Holder struct {
	pieces []Piece
	store  Store
	packed bool
	sum    func([]byte) Hash

	mu       sync.Mutex
	states   []state
	progress Progress
	dropped  int64 // bytes
	recent   recent
	changed  chan struct{} // nil if nobody waits
	complete chan struct{}
}

// NewHolder returns a holder of all pieces but those that it wants. want may be nil.
func NewHolder(pieces []Piece, store Store, want func(index int) bool) *Holder {
	h := &Holder{pieces: pieces, store: store, sum: sha256.Sum256, states: make([]state, len(pieces)), complete: make(chan struct{})}
	for i := 0; want != nil && i < len(pieces); i++ {
		if want(i) {
			h.states[i] = wanted
			h.progress.Left += int64(pieces[i].Size)
		}
	}
	h.progress.Position = -1
	h.advance()
	return h
}

// NewPackedHolder is NewHolder for data that is compressed already, and hashed by sum.
func NewPackedHolder(pieces []Piece, sum func([]byte) Hash, store Store, want func(index int) bool) *Holder {
	h := NewHolder(pieces, store, want)
	h.packed, h.sum = true, sum
	return h
}

// Progress may be called at any time.
func (h *Holder) Progress() Progress {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.progress
}

// Complete is closed once nothing more is wanted.
func (h *Holder) Complete() <-chan struct{} { return h.complete }

// Drop gives up the pieces from first up to end, whether they are held or wanted.
func (h *Holder) Drop(first, end int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	before := h.progress.Left
	for i := first; i < end; i++ {
		h.set(i, missing)
	}
	h.dropped += before - h.progress.Left
	h.advance()
	h.wake()
}

// set and advance need h.mu.
func (h *Holder) set(index int, to state) {
	if h.states[index] == wanted {
		h.progress.Left -= int64(h.pieces[index].Size)
	}
	h.states[index] = to
}

func (h *Holder) advance() {
	at := max(h.progress.Position, 0)
	for at < len(h.states) && h.states[at] != wanted {
		at++
	}
	if at == len(h.states) && h.progress.Position != at {
		close(h.complete)
	}
	h.progress.Position = at
}

func (h *Holder) wake() {
	if h.changed != nil {
		close(h.changed)
		h.changed = nil
	}
}

// within narrows a batch to its pieces in one state. It needs h.mu.
func (h *Holder) within(b batch, s state) batch {
	for i := range b.pieces() {
		if h.states[i] != s {
			b.mask &^= 1 << (i - b.first)
		}
	}
	return b
}

func (h *Holder) size(b batch) (size int) {
	for i := range b.pieces() {
		size += int(h.pieces[i].Size)
	}
	return size
}

// A request has a bit for each piece.
type request []byte

func (h *Holder) newRequest() request { return make(request, (len(h.pieces)+7)/8) }

// batches cuts a request at the ends of blocks, which are the same for every holder.
func (h *Holder) batches(r request) iter.Seq[batch] {
	return func(yield func(batch) bool) {
		var b batch
		size := 0
		for i, piece := range h.pieces {
			if size += int(piece.Size); i > b.first && (size > BlockSize || i == b.first+blockPieces) {
				if b.mask != 0 && !yield(b) {
					return
				}
				b, size = batch{first: i}, int(piece.Size)
			}
			b.mask |= uint64(r[i/8]>>(i%8)&1) << (i - b.first)
		}
		if b.mask != 0 {
			yield(b)
		}
	}
}
