package fileset

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"io"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/private"
	"github.com/huddle-hpc/huddle/internal/swarm"
)

// A stamp changes whenever its file does: no program can set a change time.
type stamp struct{ device, inode, size, modified, changed uint64 }

const stampSize = 5 * 8

func stampOf(st *unix.Stat_t) stamp {
	//nolint:unconvert // the types differ between architectures
	return stamp{uint64(st.Dev), st.Ino, uint64(st.Size), uint64(st.Mtim.Nano()), uint64(st.Ctim.Nano())}
}

// settling is how long a file must have been left alone before it is stamped. Writes
// through a memory map do not change its times again until the kernel has written it back.
var settling = 2 * time.Minute

// settled tells whether any write after a moment would have changed the stamp.
func (s stamp) settled(moment time.Time) bool {
	return int64(s.changed) < moment.Add(-settling).UnixNano()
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

// stamps remember the hashes of the files of one source or destination. Of the old ones,
// only those that were found again are saved.
type stamps struct {
	path    string // empty if nothing is to be remembered
	systems systems
	old     []byte
	next    uint32            // where in old the last one was found
	byInode map[uint64]uint32 // where in old; made when first needed
	found   []uint32
	added   []byte
}

// loadStamps reads the stamps that go by some absolute paths.
func loadStamps(l *Listing, known systems, paths ...string) *stamps {
	var work int64
	for i := range l.entries {
		work += l.entries[i].size + costOfOpening
	}
	s := &stamps{systems: known}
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
	end := len(data) - crc32.Size
	if !bytes.HasPrefix(data, []byte(stampsHeader)) || crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return s
	}
	s.old = data[len(stampsHeader):end]
	return s
}

// nearby is how many records are passed over before an index is made.
const nearby = 16

// locate returns where the record of an inode is. Files mostly come in the order in which
// they were saved, and then no index is needed.
func (s *stamps) locate(inode uint64) (uint32, bool) {
	if s.byInode == nil {
		passed := 0
		for at, each := range s.from(s.next) {
			if each.inode == inode {
				s.next = at
				return at, true
			} else if passed++; passed > nearby {
				break
			}
		}
		s.byInode = make(map[uint64]uint32, len(s.old)/(stampSize+len(zeros)))
		for at, each := range s.from(0) {
			s.byInode[each.inode] = at
		}
	}
	at, known := s.byInode[inode]
	return at, known
}

// from yields the records that are whole.
func (s *stamps) from(at uint32) iter.Seq2[uint32, stamp] {
	return func(yield func(uint32, stamp) bool) {
		for int(at)+stampSize <= len(s.old) {
			each, record := s.recordAt(at)
			if record == nil || !yield(at, each) {
				return
			}
			at += uint32(len(record))
		}
	}
}

func (s *stamps) recordAt(at uint32) (stamp, []byte) {
	record, word := s.old[at:], binary.LittleEndian.Uint64
	each := stamp{word(record), word(record[8:]), word(record[16:]), word(record[24:]), word(record[32:])}
	if room := uint64(len(record)-stampSize) / uint64(len(zeros)); each.size > room*uint64(pieceSize(int64(each.size))) {
		return each, nil
	}
	return each, record[:stampSize+pieceCount(int64(each.size))*len(zeros)]
}

// find returns the hashes of a file, or nil.
func (s *stamps) find(wanted stamp) []byte {
	if at, known := s.locate(wanted.inode); known && s.systems[wanted.device].stampsWrites() {
		if each, record := s.recordAt(at); each == wanted {
			s.found = append(s.found, at)
			return record[stampSize:]
		}
	}
	return nil
}

func (s *stamps) add(each stamp, pieces []swarm.Piece) {
	if s.path == "" || len(pieces) == 0 {
		return
	}
	for _, word := range [...]uint64{each.device, each.inode, each.size, each.modified, each.changed} {
		s.added = binary.LittleEndian.AppendUint64(s.added, word)
	}
	for i := range pieces {
		s.added = append(s.added, pieces[i].Hash[:]...)
	}
}

// save ignores errors, which only make the next copy slower.
func (s *stamps) save() {
	defer func() { *s = stamps{path: s.path} }()
	if len(s.added) == 0 {
		return
	}
	prune(filepath.Dir(s.path))
	// Overwriting is cheaper than a new file, and the checksum exposes one that is torn.
	file, err := os.OpenFile(s.path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	sum := crc32.NewIEEE()
	out := bufio.NewWriterSize(io.MultiWriter(file, sum), 64<<10)
	out.WriteString(stampsHeader)
	for _, at := range s.found {
		_, record := s.recordAt(at)
		out.Write(record)
	}
	out.Write(s.added)
	err = errors.Join(out.Flush(), binary.Write(file, binary.LittleEndian, sum.Sum32()))
	if size, _ := file.Seek(0, io.SeekCurrent); err != nil || file.Truncate(size) != nil {
		s.forget()
	}
}

var prunedOn atomic.Int64

// prune looks once a day, since a get saves stamps for every node.
func prune(folder string) {
	if day := time.Now().Unix() / (24 * 60 * 60); prunedOn.Swap(day) == day {
		return
	}
	all, _ := os.ReadDir(folder)
	for _, each := range all {
		if info, err := each.Info(); err == nil && time.Since(info.ModTime()) > stampsLife {
			os.Remove(filepath.Join(folder, each.Name()))
		}
	}
}

func (s *stamps) forget() { os.Remove(s.path) }
