package fileset

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/private"
)

// A stamp changes whenever its file does: no program can set a change time.
type stamp struct{ device, inode, size, modified, changed uint64 }

const stampSize = 5 * 8

func stampOf(st *unix.Stat_t) stamp {
	//nolint:unconvert // the types differ between architectures
	return stamp{uint64(st.Dev), st.Ino, uint64(st.Size), uint64(st.Mtim.Nano()), uint64(st.Ctim.Nano())}
}

// settled tells whether any write after a moment would have changed the stamp. File
// systems count time in ticks, and some in whole seconds.
func (s stamp) settled(moment time.Time) bool {
	tick := 20 * time.Millisecond
	if s.changed%1e9 == 0 {
		tick = 2 * time.Second
	}
	return int64(s.changed) < moment.Add(-tick).UnixNano()
}

// A file of stamps is this line, then each stamp with the hashes of its file's pieces,
// then a CRC-32 of it all. It is a cache: one that cannot be read counts as empty.
const stampsHeader = "huddle stamps 1\n"

const (
	stampsLife = 7 * 24 * time.Hour
	// Less than this is read again sooner than remembered.
	worthStamping = 4 << 20
	// costOfOpening a file is that of reading so many bytes.
	costOfOpening = 16 << 10
)

// stamps remember the hashes of the files of one source or destination.
type stamps struct {
	path string // empty if nothing is to be remembered
	old  map[stamp][]byte
	next []byte
	news bool
}

// loadStamps reads the stamps that go by some absolute paths.
func loadStamps(l *Listing, paths ...string) *stamps {
	var work int64
	for i := range l.entries {
		work += l.entries[i].size + costOfOpening
	}
	s := &stamps{}
	if work < worthStamping {
		return s
	}
	folder, err := private.Folder("stamps")
	if err != nil {
		return s
	}
	name := sha256.Sum256([]byte(strings.Join(paths, "\x00")))
	s.path = filepath.Join(folder, hex.EncodeToString(name[:16]))
	data, _ := os.ReadFile(s.path)
	s.next = append(make([]byte, 0, len(data)+1024), stampsHeader...)
	end := len(data) - crc32.Size
	if !bytes.HasPrefix(data, s.next) || crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return s
	}
	s.old = make(map[stamp][]byte, len(l.entries))
	for d := (decoder{rest: data[len(stampsHeader):end]}); len(d.rest) >= stampSize && !d.failed; {
		word := func() uint64 { return binary.LittleEndian.Uint64(d.bytes(8)) }
		each := stamp{word(), word(), word(), word(), word()}
		s.old[each] = d.bytes(uint64(pieceCount(int64(each.size)) * len(zeros)))
	}
	return s
}

// keep must be called for every file that is to be remembered, old or new.
func (s *stamps) keep(each stamp, hashes []byte, isNew bool) {
	if s.path == "" {
		return
	}
	for _, word := range [...]uint64{each.device, each.inode, each.size, each.modified, each.changed} {
		s.next = binary.LittleEndian.AppendUint64(s.next, word)
	}
	s.next, s.news = append(s.next, hashes...), s.news || isNew
}

// save ignores errors, which only make the next copy slower.
func (s *stamps) save() {
	defer func() { s.old, s.next = nil, nil }()
	if !s.news {
		return
	}
	folder := filepath.Dir(s.path)
	others, _ := os.ReadDir(folder)
	for _, other := range others {
		if info, err := other.Info(); err == nil && time.Since(info.ModTime()) > stampsLife {
			os.Remove(filepath.Join(folder, other.Name()))
		}
	}
	// The checksum exposes a file that two copies wrote at once.
	if os.WriteFile(s.path, binary.LittleEndian.AppendUint32(s.next, crc32.ChecksumIEEE(s.next)), 0o600) != nil {
		s.forget()
	}
}

func (s *stamps) forget() { os.Remove(s.path) }
