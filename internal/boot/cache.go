package boot

import (
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/huddle-hpc/huddle/internal/swarm"
)

// A cache reads bytes by whole pieces, verifies them, and keeps those that were used last.
// Readers who want a piece at the same time share one load.
type cache struct {
	size     int64
	capacity int
	hashes   io.ReaderAt
	load     func(offset int64, into [][]byte) error

	mu     sync.Mutex
	pieces []*cachedPiece // the last used is last
}

type cachedPiece struct {
	index int
	ready chan struct{} // closed once the rest is set
	data  []byte
	err   error
}

func newCache(size int64, capacity int, hashes io.ReaderAt, load func(int64, [][]byte) error) *cache {
	return &cache{size: size, capacity: capacity, hashes: hashes, load: load}
}

func (c *cache) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, fs.ErrInvalid
	}
	for end := min(offset+int64(len(p)), c.size); offset+int64(n) < end; {
		first := int((offset + int64(n)) / PieceSize)
		pieces, runs := c.claim(first, min(countPieces(end), first+MaxSpan/PieceSize))
		for _, run := range runs {
			c.fill(run)
		}
		for _, piece := range pieces {
			if <-piece.ready; piece.err != nil {
				return n, piece.err
			}
			n += copy(p[n:], piece.data[(offset+int64(n))%PieceSize:])
		}
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// claim returns the pieces from first up to end, and the runs of them that the caller must fill.
func (c *cache) claim(first, end int) (pieces []*cachedPiece, runs [][]*cachedPiece) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var run []*cachedPiece
	for index := first; index < end; index++ {
		var piece *cachedPiece
		at := slices.IndexFunc(c.pieces, func(p *cachedPiece) bool { return p.index == index })
		if at >= 0 {
			piece = c.pieces[at]
			c.pieces = slices.Delete(c.pieces, at, at+1)
		} else {
			piece = &cachedPiece{index: index, ready: make(chan struct{})}
			run = append(run, piece)
		}
		if len(run) > 0 && (at >= 0 || index == end-1) {
			runs, run = append(runs, run), nil
		}
		pieces, c.pieces = append(pieces, piece), append(c.pieces, piece)
	}
	c.pieces = slices.Delete(c.pieces, 0, max(len(c.pieces)-c.capacity, 0))
	return pieces, runs
}

func (c *cache) fill(run []*cachedPiece) {
	hashes, buffers := make([]byte, len(run)*hashSize), make([][]byte, len(run))
	for i, piece := range run {
		buffers[i] = make([]byte, pieceSize(c.size, piece.index))
	}
	_, err := c.hashes.ReadAt(hashes, int64(run[0].index*hashSize))
	if err == nil {
		err = c.load(int64(run[0].index)*PieceSize, buffers)
	}
	for i, piece := range run {
		sound := func() bool { return Sum(buffers[i]) == swarm.Hash(hashes[i*hashSize:]) }
		// The network may have damaged it, so it gets a second chance.
		if piece.data, piece.err = buffers[i], err; err == nil && !sound() {
			if piece.err = c.load(int64(piece.index)*PieceSize, buffers[i:i+1]); piece.err == nil && !sound() {
				piece.err = &swarm.PieceError{Index: piece.index, Wrong: true}
			}
		}
		if piece.err != nil {
			c.forget(piece)
		}
		close(piece.ready)
	}
}

func (c *cache) forget(piece *cachedPiece) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pieces = slices.DeleteFunc(c.pieces, func(p *cachedPiece) bool { return p == piece })
}
