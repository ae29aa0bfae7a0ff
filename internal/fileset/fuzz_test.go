package fileset

import (
	"path"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/swarm"
)

func FuzzAListingStaysInItsFolder(f *testing.F) {
	sample := &Listing{}
	for _, e := range []entry{
		{name: "top", kind: kindFolder, mode: 0o755},
		{name: "file", kind: kindFile, depth: 1, size: 40_000, sparse: true},
		{name: "link", kind: kindSymlink, depth: 1, target: "../elsewhere"},
		{name: "twin", kind: kindHardLink, depth: 1, original: 1},
		{name: contents, kind: kindFolder},
		{name: "pipe", kind: kindPipe, depth: 1, seconds: -1},
	} {
		sample.addPieces(&e, make([]byte, pieceCount(e.size)*len(zeros)))
		sample.entries = append(sample.entries, e)
		encoded, _ := sample.Encode()
		f.Add(encoded)
	}
	f.Add([]byte{0, 0})
	f.Fuzz(func(t *testing.T, data []byte) {
		l, err := Decode(data)
		if err != nil {
			return
		}
		for i, e := range l.entries {
			name := l.pathOf(i, func(top int) string { return l.entries[top].name })
			if !filepath.IsLocal(name) || e.name != contents && path.Base(name) != e.name || strings.Count(name, "/") > maxDepth {
				t.Fatalf("%q leads elsewhere", name)
			}
			if e.parent >= 0 && l.entries[e.parent].kind != kindFolder || e.kind == kindHardLink && l.entries[e.original].kind != kindFile {
				t.Fatalf("%q depends on an entry of the wrong kind", name)
			}
			var size int64
			first, end := l.span(i)
			for piece := first; piece < end; piece++ {
				if l.owner(piece) != i || l.offset(i, piece) != size || l.Pieces[piece].Size <= 0 {
					t.Fatalf("piece %d of %q is out of place", piece, name)
				}
				size += int64(l.Pieces[piece].Size)
			}
			if size != e.size {
				t.Fatalf("%q has %d bytes in pieces, and a size of %d", name, size, e.size)
			}
		}
		encoded, _ := l.Encode()
		if again, err := Decode(encoded); err != nil || !reflect.DeepEqual(again, l) {
			t.Fatalf("encoded again it is %+v, %v", again, err)
		}
	})
}

func FuzzAStampHasAHashForEachPiece(f *testing.F) {
	sample := stamps{path: "any"}
	sample.add(stamp{inode: 1, size: 40_000}, make([]swarm.Piece, 2))
	sample.add(stamp{inode: 2, size: 1}, make([]swarm.Piece, 1))
	f.Add(sample.added)
	f.Add(sample.added[:stampSize+len(zeros)])
	f.Fuzz(func(t *testing.T, records []byte) {
		s, byInode := stamps{old: records}, map[uint64][]stamp{}
		for _, each := range s.from(0) {
			byInode[each.inode] = append(byInode[each.inode], each)
		}
		for _, all := range byInode { // in any order
			if each := all[0]; len(all) == 1 && len(s.find(each)) != pieceCount(int64(each.size))*len(zeros) {
				t.Fatalf("%+v has %d bytes of hashes", each, len(s.find(each)))
			}
		}
	})
}
