package fileset

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/swarm"
)

// page is the smallest hole.
const page = 4 << 10

var zeroPage [page]byte

func allZero(data []byte) bool {
	for part := range slices.Chunk(data, page) {
		if !bytes.Equal(part, zeroPage[:len(part)]) {
			return false
		}
	}
	return true
}

func hashOf(data []byte) swarm.Hash {
	if allZero(data) {
		return zeros
	}
	return sha256.Sum256(data)
}

// A hasher reads the pieces of one file after another.
type hasher struct {
	buffer   []byte
	nextData int64 // all before it is a hole, or was read
}

// piece must be called with rising indexes, and begin set for the first of a file.
func (h *hasher) piece(fd int, e *entry, index int, begin bool) (swarm.Hash, error) {
	size := pieceSize(e.size)
	offset := int64(index) * size
	size = min(size, e.size-offset)
	if e.sparse && (begin || h.nextData < offset) {
		var err error
		if h.nextData, err = unix.Seek(fd, offset, unix.SEEK_DATA); errors.Is(err, unix.ENXIO) {
			h.nextData = e.size
		} else if err != nil {
			h.nextData = offset
		}
	}
	if e.sparse && h.nextData >= offset+size {
		return zeros, nil
	}
	h.buffer = slices.Grow(h.buffer[:0], int(size))[:size]
	err := readAt(fd, h.buffer, offset)
	return hashOf(h.buffer), err
}
