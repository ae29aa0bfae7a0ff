package boot

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/crypto/blake2b"

	"github.com/huddle-hpc/huddle/internal/swarm"
)

const (
	// PieceSize is the unit in which an image, and the list of its hashes, is verified.
	PieceSize = swarm.BlockSize
	hashSize  = len(swarm.Hash{})
	// MaxImage lets the hashes of that list's pieces fit in one message.
	MaxImage = 128 << 30

	// A stored manifest is this line, the image's size, the hashes, and a hash of all that.
	manifestLine   = "huddle manifest %d\n"
	manifestFormat = 1
)

// Sum is BLAKE2b-256. Where the processor has no instructions for SHA-256, as on small boards and
// under emulation, that would take most of the time of a fetch.
func Sum(piece []byte) swarm.Hash { return blake2b.Sum256(piece) }

// A Manifest describes an image, or other bytes.
type Manifest struct {
	Size int64
	// Hashes has the Sum of each piece, end to end.
	Hashes []byte
}

func countPieces(size int64) int { return int((size + PieceSize - 1) / PieceSize) }

func pieceSize(size int64, index int) int { return int(min(PieceSize, size-int64(index)*PieceSize)) }

// describe reads so many bytes, and returns their manifest.
func describe(data io.ReaderAt, size int64) (Manifest, error) {
	m, piece := Manifest{size, make([]byte, 0, countPieces(size)*hashSize)}, make([]byte, PieceSize)
	for i := range countPieces(size) {
		piece = piece[:pieceSize(size, i)]
		if _, err := data.ReadAt(piece, int64(i)*PieceSize); err != nil {
			return m, err
		}
		hash := Sum(piece)
		m.Hashes = append(m.Hashes, hash[:]...)
	}
	return m, nil
}

// Count returns the number of pieces.
func (m Manifest) Count() int { return countPieces(m.Size) }

// Index describes the Hashes, so that they can be verified a piece at a time too.
func (m Manifest) Index() Manifest {
	index, _ := describe(bytes.NewReader(m.Hashes), int64(len(m.Hashes))) // memory can be read
	return index
}

// Pieces returns the manifest as a swarm takes it.
func (m Manifest) Pieces() []swarm.Piece {
	pieces := make([]swarm.Piece, m.Count())
	for i := range pieces {
		pieces[i] = swarm.Piece{Size: int32(pieceSize(m.Size, i)), Hash: swarm.Hash(m.Hashes[i*hashSize:])}
	}
	return pieces
}

// Check reads one piece of an image, and says what is wrong with it.
func (m Manifest) Check(image io.ReaderAt, index int) error {
	size := int64(pieceSize(m.Size, index))
	found, err := describe(io.NewSectionReader(image, int64(index)*PieceSize, size), size)
	if err != nil {
		return fmt.Errorf("piece %d cannot be read: %w", index, err)
	}
	if !bytes.HasPrefix(m.Hashes[index*hashSize:], found.Hashes) {
		return &swarm.PieceError{Index: index, Wrong: true}
	}
	return nil
}

// WriteManifest writes the hashes of an image's pieces.
func WriteManifest(w io.Writer, image *os.File) error {
	info, err := image.Stat()
	if err != nil {
		return err
	}
	if info.Size() > MaxImage {
		return fmt.Errorf("the image is over the limit of %d GiB", MaxImage>>30)
	}
	m, err := describe(image, info.Size())
	if err != nil {
		return err
	}
	stored := slices.Concat(binary.BigEndian.AppendUint64(fmt.Appendf(nil, manifestLine, manifestFormat), uint64(m.Size)), m.Hashes)
	seal := Sum(stored)
	_, err = w.Write(append(stored, seal[:]...))
	return err
}

// ParseManifest reads what WriteManifest wrote.
func ParseManifest(stored []byte) (Manifest, error) {
	damaged, format, rest := errors.New("its manifest is damaged"), 0, bytes.NewBuffer(stored)
	if _, err := fmt.Fscanf(rest, manifestLine, &format); err != nil || rest.Len() < 8+hashSize {
		return Manifest{}, damaged
	}
	if format != manifestFormat {
		return Manifest{}, fmt.Errorf("its manifest has format %d, and this program knows only %d", format, manifestFormat)
	}
	m := Manifest{Size: int64(binary.BigEndian.Uint64(rest.Next(8)))}
	m.Hashes = rest.Next(rest.Len() - hashSize)
	if Sum(stored[:len(stored)-hashSize]) != swarm.Hash(rest.Bytes()) || len(m.Hashes) != m.Count()*hashSize {
		return Manifest{}, damaged
	}
	return m, nil
}

// A FileStore keeps an image's pieces in a file, for a swarm.
type FileStore struct {
	File *os.File
	// Failed is told of a piece that cannot be written.
	Failed func(error)
}

// WritePiece implements swarm.Store.
func (s FileStore) WritePiece(index int, data []byte) error {
	_, err := s.File.WriteAt(data, int64(index)*PieceSize)
	if err != nil {
		s.Failed(err)
	}
	return err
}

// Open implements swarm.Store.
func (s FileStore) Open() swarm.Reader { return s }

// ReadPiece implements swarm.Reader.
func (s FileStore) ReadPiece(index int, into []byte) error {
	_, err := s.File.ReadAt(into, int64(index)*PieceSize)
	return err
}

// Close implements swarm.Reader, and leaves the file open.
func (FileStore) Close() {}
