package fileset

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/swarm"
)

const (
	// hashShare is how many bytes one goroutine takes to hash at a time.
	hashShare = 8 << 20
	// maxLive is the most that is held of all files that the kernel makes up as they are read.
	maxLive = 64 << 20
)

// A Source is a swarm.Store of files on this machine. It is safe for concurrent use.
type Source struct {
	*Listing
	failureLog
	// Withdraw, which must be set before pieces are read, is told a piece of each file
	// that has failed since the scan, before any reader learns of it.
	Withdraw func(piece int)

	tops   map[int]string
	files  []sourceFile // for each entry
	stamps *stamps

	state sync.Mutex // guards liveBytes, and each file's err
	// liveBytes is the sum of the live files' sizes.
	liveBytes int
}

type sourceFile struct {
	stamp   stamp
	hashes  []byte
	err     error
	stamped bool // its hashes were known
	// Files in /proc and /sys do not know their size, so they are read once and held.
	maybeLive bool
	live      []byte
}

func mayBeLive(st *unix.Stat_t) bool {
	return st.Blocks == 0 && unix.Major(stampOf(st).device) == 0 && st.Size <= int64(os.Getpagesize())
}

func (s *Source) pathOf(i int) string {
	return s.Listing.pathOf(i, func(top int) string { return s.tops[top] })
}

func (s *Source) cursor() *cursor {
	return &cursor{listing: s.Listing, base: unix.AT_FDCWD, open: func(folder, i, flags int) (int, error) {
		name := s.entries[i].name
		if s.entries[i].parent < 0 {
			name = s.tops[i]
		}
		return openAt(folder, name, flags, 0)
	}}
}

// A stretch is some pieces of one file.
type stretch struct{ entry, from, to int }

func (s *Source) hashAll(ctx context.Context) error {
	began := time.Now()
	var workers errgroup.Group
	workers.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	var share []stretch
	var weight int64
	handOut := func() {
		mine := share
		share, weight = nil, 0
		workers.Go(func() error { return s.hash(ctx, mine) })
	}
	for i := range s.entries {
		e, f := &s.entries[i], &s.files[i]
		if e.kind != kindFile || e.size == 0 && !f.maybeLive {
			continue
		}
		if f.hashes = s.stamps.find(f.stamp); f.hashes != nil {
			f.stamped = true
			continue
		}
		size, count := pieceSize(e.size), pieceCount(e.size)
		f.hashes = make([]byte, count*len(zeros))
		for from, step := 0, int(hashShare/size); from < max(count, 1); from += step {
			share = append(share, stretch{i, from, min(from+step, count)})
			if weight += min(int64(step)*size, s.files[i].size()) + costOfOpening; weight >= hashShare {
				handOut()
			}
		}
	}
	handOut()
	if err := workers.Wait(); err != nil {
		return err
	}
	s.collect(began)
	return nil
}

func (f *sourceFile) size() int64 { return int64(f.stamp.size) }

func (s *Source) hash(ctx context.Context, share []stretch) error {
	c := s.cursor()
	defer c.Close()
	var h hasher
	for _, part := range share {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		e, f := &s.entries[part.entry], &s.files[part.entry]
		fd, err := c.fileOf(part.entry)
		if err == nil && f.maybeLive {
			err = s.capture(fd, e, f)
		}
		for piece := part.from; err == nil && f.live == nil && piece < part.to; piece++ {
			var hash swarm.Hash
			hash, err = h.piece(fd, e, piece, piece == part.from)
			copy(f.hashes[piece*len(hash):], hash[:])
		}
		if err = f.check(fd, err); err != nil {
			s.fail(part.entry, err, nil)
		}
	}
	return nil
}

// capture holds a file's content if that is not as long as the file claims to be.
func (s *Source) capture(fd int, e *entry, f *sourceFile) error {
	content := []byte{}
	for {
		content = slices.Grow(content, 2*page)
		n, err := patiently(func() (int, error) { return unix.Read(fd, content[len(content):cap(content)]) })
		if err != nil {
			return err
		}
		if content = content[:len(content)+n]; n == 0 || len(content) > maxLive {
			break
		}
	}
	if int64(len(content)) == e.size {
		return nil
	}
	s.state.Lock()
	defer s.state.Unlock()
	if s.liveBytes+len(content) > maxLive {
		return fmt.Errorf("files of unknown size are over their limit of %d MiB", maxLive>>20)
	}
	s.liveBytes += len(content)
	f.live, f.hashes, e.size, e.sparse = slices.Clone(content), nil, int64(len(content)), false
	for piece := range slices.Chunk(content, int(pieceSize(e.size))) {
		hash := hashOf(piece)
		f.hashes = append(f.hashes, hash[:]...)
	}
	return nil
}

// check follows the reading of a file, and gives the cause if what was read is no good.
func (f *sourceFile) check(fd int, readErr error) error {
	var st unix.Stat_t
	switch {
	case errors.Is(readErr, io.ErrUnexpectedEOF), errors.Is(readErr, unix.ENOENT):
		return ErrChanged
	case readErr != nil:
		return readErr
	case unix.Fstat(fd, &st) != nil:
		return ErrChanged
	}
	now := stampOf(&st)
	// A new link or owner does no harm, and other changes show in the hashes.
	if now.changed = f.stamp.changed; now != f.stamp || st.Nlink == 0 {
		return ErrChanged
	}
	return nil
}

func (s *Source) fail(i int, err error, withdraw func(int)) {
	s.state.Lock()
	defer s.state.Unlock()
	if s.files[i].err != nil {
		return
	}
	s.files[i].err = err
	s.add(s.pathOf(i), err)
	if withdraw != nil {
		s.stamps.forget()
		withdraw(int(s.entries[i].first))
	}
}

// collect finishes the listing.
func (s *Source) collect(began time.Time) {
	for i := range s.entries {
		e, f := &s.entries[i], &s.files[i]
		if e.kind == kindHardLink && s.files[e.original].err != nil {
			s.fail(i, s.files[e.original].err, nil)
		}
		if f.err != nil {
			e.kind, e.size, f.hashes = kindOmitted, 0, nil
		}
		s.addPieces(e, f.hashes)
		if f.hashes = nil; !f.stamped && !f.maybeLive && f.stamp.settled(began) {
			s.stamps.add(f.stamp, s.Pieces[e.first:])
		}
	}
	s.stamps.save()
}

// WritePiece implements swarm.Store.
func (s *Source) WritePiece(int, []byte) error { return errors.ErrUnsupported }

// Open implements swarm.Store.
func (s *Source) Open() swarm.Reader { return sourceReader{s, s.cursor()} }

type sourceReader struct {
	source *Source
	*cursor
}

func (r sourceReader) ReadPiece(piece int, into []byte) error {
	s := r.source
	i := s.owner(piece)
	f := &s.files[i]
	if f.live != nil {
		copy(into, f.live[s.offset(i, piece):])
		return nil
	}
	s.state.Lock()
	err := f.err
	s.state.Unlock()
	if err != nil {
		return err
	}
	fd, err := r.fileOf(i)
	if err == nil {
		err = readAt(fd, into, s.offset(i, piece))
	}
	if err = f.check(fd, err); err != nil {
		s.fail(i, err, s.Withdraw)
	}
	return err
}

// Sound looks into a piece that somebody did not get as listed. If the fault is
// here, the file is withdrawn.
func (s *Source) Sound(piece int) bool {
	if piece < 0 || piece >= len(s.Pieces) {
		return true
	}
	r := s.Open()
	defer r.Close()
	data := make([]byte, s.Pieces[piece].Size)
	if r.ReadPiece(piece, data) == nil && hashOf(data) == s.Pieces[piece].Hash {
		return true
	}
	s.fail(s.owner(piece), ErrChanged, s.Withdraw)
	return false
}
