package swarm

import "crypto/sha256"

// maxMemoryPieces keeps the list of pieces short enough to be sent to every holder.
const maxMemoryPieces = 512

// Memory is a Store for data that is held whole. All its pieces but the last are of one size.
type Memory struct {
	Data      []byte
	pieceSize int
}

// Cut returns the pieces of data, which may be up to 512 MiB, and a Store that has them.
func Cut(data []byte) (pieces []Piece, store Memory) {
	store = Memory{data, max(BlockSize, (len(data)+maxMemoryPieces-1)/maxMemoryPieces)}
	for len(data) > 0 {
		size := min(store.pieceSize, len(data))
		pieces, data = append(pieces, Piece{int32(size), sha256.Sum256(data[:size])}), data[size:]
	}
	return pieces, store
}

// Room returns an empty Store for the pieces that Cut made.
func Room(pieces []Piece) Memory {
	var store Memory
	size := 0
	for _, piece := range pieces {
		size, store.pieceSize = size+int(piece.Size), max(store.pieceSize, int(piece.Size))
	}
	store.Data = make([]byte, size)
	return store
}

// WritePiece implements Store.
func (m Memory) WritePiece(index int, data []byte) error {
	copy(m.Data[index*m.pieceSize:], data)
	return nil
}

// Open implements Store.
func (m Memory) Open() Reader { return m }

// ReadPiece implements Reader.
func (m Memory) ReadPiece(index int, into []byte) error {
	copy(into, m.Data[index*m.pieceSize:])
	return nil
}

// Close implements Reader.
func (Memory) Close() {}
