// Package fileset turns files and folders into pieces, and pieces back into them.
//
// [Scan] reads a source into a [Listing]: every name, mode and time, and the hash of
// every piece of data. An [Installer] compares a destination with it, and builds only
// what differs. A file appears under its name whole or not at all, and one that fails
// fails alone. Files are compared by content; stamps spare reading those that nothing
// has touched since.
//
// A listing may come from a machine that is not trusted. Nothing is written outside the
// destination, and no symbolic link inside it is followed.
package fileset

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"path"
	"slices"
	"sort"
	"strings"
	"unsafe"

	"github.com/huddle-hpc/huddle/internal/swarm"
)

const (
	// maxListing is the size of the largest encoded listing.
	maxListing = 512 << 20
	// maxDepth keeps the folders that are open at once within the usual limit on descriptors.
	maxDepth = 256
	// filePieces is how many pieces a file has before they grow in size.
	filePieces = 8192
)

var errTooMuch = errors.New("too much for one copy, whose limit is about 7 million files or 15 TiB")

type kind byte

const (
	kindOmitted kind = iota // it could not be read
	kindFile
	kindFolder
	kindSymlink
	kindHardLink
	kindPipe
)

// contents is the name of a top folder that stands for what it holds, as "dir/." does.
const contents = "."

type entry struct {
	name         string
	target       string // of a symbolic link
	size         int64
	seconds      int64 // of its time
	nanos        uint32
	mode         uint32
	owner, group uint32 // not copied, but they decide how far the mode is
	parent       int32  // -1 at the top
	original     int32  // of a hard link
	first        int32  // its first piece
	depth        uint16
	kind         kind
	sparse       bool
}

// A Listing has each folder directly before what it holds.
type Listing struct {
	entries []entry
	// Pieces are those of all files, in order.
	Pieces []swarm.Piece
}

// zeros stands in for the hash of a piece that holds only zeros, and is never sent.
var zeros swarm.Hash

func pieceSize(fileSize int64) int64 {
	return min(max(int64(1)<<bits.Len64(uint64(max(fileSize-1, 0)/filePieces)), swarm.BlockSize), swarm.MaxPiece)
}

func pieceCount(fileSize int64) int {
	size := pieceSize(fileSize)
	return int(fileSize/size + min(fileSize%size, 1))
}

// Size is the sum of the files' sizes.
func (l *Listing) Size() (size int64) {
	for _, piece := range l.Pieces {
		size += int64(piece.Size)
	}
	return size
}

// IsOneFolder tells whether there is a single source, and that a folder.
func (l *Listing) IsOneFolder() bool {
	return !l.Empty() && l.entries[0].kind == kindFolder && !l.hasSeveral()
}

func (l *Listing) hasSeveral() bool {
	return slices.ContainsFunc(l.entries[1:], func(e entry) bool { return e.parent < 0 })
}

// Empty tells whether there is nothing to copy.
func (l *Listing) Empty() bool {
	return !slices.ContainsFunc(l.entries, func(e entry) bool { return e.kind != kindOmitted })
}

func (l *Listing) span(i int) (first, end int) {
	if i+1 == len(l.entries) {
		return int(l.entries[i].first), len(l.Pieces)
	}
	return int(l.entries[i].first), int(l.entries[i+1].first)
}

func (l *Listing) piecesOf(i int) []swarm.Piece {
	first, end := l.span(i)
	return l.Pieces[first:end]
}

func (l *Listing) owner(piece int) int {
	return sort.Search(len(l.entries), func(i int) bool { return int(l.entries[i].first) > piece }) - 1
}

func (l *Listing) offset(i, piece int) int64 {
	return int64(piece-int(l.entries[i].first)) * pieceSize(l.entries[i].size)
}

// pathOf names an entry for people. top does so for those at the top.
func (l *Listing) pathOf(i int, top func(int) string) string {
	if parent := l.entries[i].parent; parent >= 0 {
		return path.Join(l.pathOf(int(parent), top), l.entries[i].name)
	}
	return top(i)
}

// addPieces appends the pieces of the entry that comes next.
func (l *Listing) addPieces(e *entry, hashes []byte) {
	e.first = int32(len(l.Pieces))
	for size, left := pieceSize(e.size), e.size; len(hashes) > 0; left, hashes = left-size, hashes[len(zeros):] {
		l.Pieces = append(l.Pieces, swarm.Piece{Size: int32(min(size, left)), Hash: swarm.Hash(hashes)})
	}
}

const sparseBit = 1 << 12

// Encode returns what Decode reads.
func (l *Listing) Encode() ([]byte, error) {
	out := make([]byte, 0, 40*len(l.entries)+len(zeros)*len(l.Pieces))
	put := func(numbers ...uint64) {
		for _, number := range numbers {
			out = binary.AppendUvarint(out, number)
		}
	}
	put(uint64(len(l.entries)), uint64(len(l.Pieces)))
	for i, e := range l.entries {
		mode, extra := uint64(e.mode), uint64(0)
		if e.sparse {
			mode |= sparseBit
		}
		switch e.kind {
		case kindFile:
			extra = uint64(e.size)
		case kindHardLink:
			extra = uint64(e.original)
		case kindSymlink:
			extra = uint64(len(e.target))
		}
		put(uint64(e.kind), uint64(e.depth), mode, uint64(e.owner), uint64(e.group))
		put(uint64(e.seconds), uint64(e.nanos), extra, uint64(len(e.name)))
		out = append(append(out, e.name...), e.target...)
		for _, piece := range l.piecesOf(i) {
			out = append(out, piece.Hash[:]...)
		}
	}
	if len(out) > maxListing {
		return nil, errTooMuch
	}
	return out, nil
}

// A decoder gives zeros once it has failed.
type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) number(most uint64) uint64 {
	value, n := binary.Uvarint(d.rest)
	if d.failed = d.failed || n <= 0 || value > most; d.failed {
		return 0
	}
	d.rest = d.rest[n:]
	return value
}

func (d *decoder) bytes(count uint64) (taken []byte) {
	if d.failed = d.failed || count > uint64(len(d.rest)); !d.failed {
		taken, d.rest = d.rest[:count], d.rest[count:]
	}
	return taken
}

func (d *decoder) text(length uint64) string {
	taken := d.bytes(length)
	return unsafe.String(unsafe.SliceData(taken), len(taken))
}

// Decode checks a listing that may be hostile. It keeps data, which must not change.
func Decode(data []byte) (*Listing, error) {
	const shortestEntry, anything = 10, 1<<64 - 1
	d := decoder{rest: data}
	l := &Listing{entries: make([]entry, d.number(uint64(len(data)/shortestEntry)))}
	l.Pieces = make([]swarm.Piece, 0, d.number(uint64(len(data)/len(zeros))))
	var folders []int32 // those that the next entry may be in
	for i := range l.entries {
		e := &l.entries[i]
		e.kind, e.depth = kind(d.number(uint64(kindPipe))), uint16(d.number(uint64(min(len(folders), maxDepth))))
		mode := uint32(d.number(2*sparseBit - 1))
		e.mode, e.sparse = mode&^sparseBit, mode&sparseBit != 0
		e.owner, e.group = uint32(d.number(anything)), uint32(d.number(anything))
		e.seconds, e.nanos = int64(d.number(anything)), uint32(d.number(999_999_999))
		extra := d.number(1 << 50)
		e.name = d.text(d.number(anything))
		if e.parent, folders = -1, folders[:e.depth]; e.depth > 0 {
			e.parent = folders[e.depth-1]
		}
		var hashes []byte
		switch e.kind {
		case kindFolder:
			folders = append(folders, int32(i))
		case kindFile:
			e.size = int64(extra)
			hashes = d.bytes(uint64(pieceCount(e.size)) * uint64(len(zeros)))
		case kindSymlink:
			e.target = d.text(extra)
		case kindHardLink:
			e.original = int32(extra)
			d.failed = d.failed || extra >= uint64(i) || l.entries[extra].kind != kindFile
		}
		if d.failed || !e.wellNamed() {
			return nil, fmt.Errorf("the list of files is malformed at %.80q", e.name)
		}
		l.addPieces(e, hashes)
	}
	if d.failed || len(d.rest) > 0 {
		return nil, errors.New("the list of files is malformed")
	}
	return l, nil
}

func (e *entry) wellNamed() bool {
	if e.name == contents {
		return e.depth == 0 && (e.kind == kindFolder || e.kind == kindOmitted)
	}
	return e.name != "" && e.name != ".." && strings.IndexByte(e.name, '/') < 0
}
