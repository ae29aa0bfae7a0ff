package fileset

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/swarm"
)

type status byte

const (
	failed  status = iota // or left out
	right                 // it was there already
	awaited               // a file that needs pieces, or a hard link
	made
	// A folder that was there may also be:
	amiss     // its mode or time is wrong
	disturbed // written to, which has changed its time
)

// A Tally counts files and links.
type Tally struct {
	Written, Unchanged int
	Failures           Failures
}

// An Installer builds one listing in one place. Its Holder wants the pieces that
// are needed, and serves all that are in place.
type Installer struct {
	Holder *swarm.Holder

	*Listing
	failureLog
	ctx    context.Context
	place  Place
	base   int
	at     *cursor // the writer's
	stamps *stamps
	hasher hasher
	seen   unix.Stat_t // of the entry that is being prepared

	// A new folder is filled under a temporary name, which spares a rename for each file in it.
	staged    map[int]string
	hidden    []bool // for each entry: whether it is inside such a folder
	claimed   map[[2]uint64]bool
	baseSwept bool
	systems   systems

	mu       sync.Mutex // guards what follows, and is held while a piece is written
	statuses []status
	current  *newFile
}

// Install compares a place with a listing, and makes all that needs no data. Unless
// it fails, Finish must be called.
func Install(ctx context.Context, listing *Listing, place Place) (*Installer, error) {
	base, err := openAt(unix.AT_FDCWD, place.Folder, openFolder&^unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	in := &Installer{
		Listing: listing, ctx: ctx, place: place, base: base,
		staged: map[int]string{}, claimed: map[[2]uint64]bool{}, systems: systems{},
		hidden: make([]bool, len(listing.entries)), statuses: make([]status, len(listing.entries)),
	}
	in.at = in.cursor()
	absolute, _ := filepath.Abs(in.pathOf(0)) // it only names the stamps
	in.stamps = loadStamps(listing, in.systems, absolute, "copy")
	for i := 0; i < len(in.entries) && ctx.Err() == nil; i++ {
		if parent := in.entries[i].parent; parent < 0 || in.statuses[parent] != failed {
			in.settle(i, in.prepare(i))
		}
	}
	owner := 0
	in.Holder = swarm.NewHolder(in.Pieces, in, func(piece int) bool {
		for _, end := in.span(owner); piece >= end; _, end = in.span(owner) {
			owner++
		}
		return in.statuses[owner] == awaited && in.Pieces[piece].Hash != zeros
	})
	return in, nil
}

func (in *Installer) nameOf(i int) string {
	if i == 0 && in.place.Name != "" {
		return in.place.Name
	}
	return in.entries[i].name
}

func (in *Installer) pathOf(i int) string {
	return in.Listing.pathOf(i, func(top int) string { return path.Join(in.place.Folder, in.nameOf(top)) })
}

func (in *Installer) cursor() *cursor {
	return &cursor{listing: in.Listing, base: in.base, open: func(folder, i, flags int) (int, error) {
		if temporary, staged := in.staged[i]; staged {
			if fd, err := openAt(folder, temporary, flags, 0); err == nil {
				return fd, nil
			}
		}
		return openAt(folder, in.nameOf(i), flags, 0)
	}}
}

// settle records a failure, if there was one.
func (in *Installer) settle(i int, err error) {
	if err != nil {
		in.statuses[i] = failed
		in.add(in.pathOf(i), err)
	}
}

// Withdraw gives up the file that a piece is part of, unless it is in place.
func (in *Installer) Withdraw(piece int) {
	i := in.owner(piece)
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.statuses[i] == awaited {
		in.statuses[i] = failed
		in.abandon(i)
	}
}

// abandon needs in.mu.
func (in *Installer) abandon(i int) {
	if in.current != nil && in.current.entry == i {
		in.current.discard()
		in.current = nil
	}
	in.Holder.Drop(in.span(i))
}

// WritePiece implements swarm.Store.
func (in *Installer) WritePiece(piece int, data []byte) (err error) {
	i := in.owner(piece)
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.statuses[i] != awaited {
		return unix.ECANCELED
	}
	if in.current == nil {
		in.current, err = in.create(i)
	}
	if err == nil {
		err = in.current.write(data, in.offset(i, piece))
	}
	if _, end := in.span(i); err == nil && onlyZeros(in.Pieces[piece+1:end]) {
		err, in.current = in.commit(in.current), nil
	}
	if in.settle(i, err); err != nil {
		in.abandon(i)
	}
	return err
}

func onlyZeros(pieces []swarm.Piece) bool {
	for i := range pieces {
		if pieces[i].Hash != zeros {
			return false
		}
	}
	return true
}

// Open implements swarm.Store.
func (in *Installer) Open() swarm.Reader { return installedReader{in, in.cursor()} }

type installedReader struct {
	in *Installer
	*cursor
}

func (r installedReader) ReadPiece(piece int, into []byte) error {
	i := r.in.owner(piece)
	fd, err := r.descriptor(i)
	if err != nil {
		return err
	}
	return readAt(fd, into, r.in.offset(i, piece))
}

func (r installedReader) descriptor(i int) (int, error) {
	if r.file != nil && r.file.entry == i {
		return r.file.fd, nil
	}
	r.in.mu.Lock()
	defer r.in.mu.Unlock()
	switch current := r.in.current; {
	case current != nil && current.entry == i:
		r.closeFile()
		fd, err := unix.FcntlInt(uintptr(current.fd), unix.F_DUPFD_CLOEXEC, 0)
		if err == nil {
			r.file = &step{i, fd}
		}
		return fd, err
	case r.in.statuses[i] == failed:
		return -1, unix.ENOENT
	}
	return r.fileOf(i)
}

// Finish puts in place all that is whole, and removes the rest. Nothing may be
// fetched from then on, but pieces are served until Close.
func (in *Installer) Finish() (tally Tally) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.current != nil {
		in.abandon(in.current.entry)
	}
	in.makeHardLinks()
	if in.publishFolders(); len(in.staged) > 0 {
		in.makeHardLinks() // merging with another machine's folder may have parted some
	}
	for i := len(in.entries) - 1; i >= 0; i-- {
		switch e := &in.entries[i]; {
		case in.statuses[i] == failed:
		case e.kind == kindFolder:
			in.settle(i, in.finishFolder(i))
		case in.statuses[i] == made:
			tally.Written++
		case in.statuses[i] == right:
			tally.Unchanged++
		}
	}
	in.at.Close()
	in.stamps.save()
	tally.Failures = in.Failures()
	return tally
}

// Close must follow the last Reader's.
func (in *Installer) Close() { unix.Close(in.base) }

func (in *Installer) makeHardLinks() {
	originals := in.cursor()
	defer originals.Close()
	for i, e := range in.entries {
		if e.kind == kindHardLink && in.statuses[i] != failed {
			in.settle(i, in.link(i, originals))
		}
	}
}

func (in *Installer) publishFolders() {
	for i, temporary := range in.staged {
		folder, err := in.at.folderOf(i)
		if err == nil {
			// Were part of a folder left under its new name, a second try would go inside it.
			if err = errStopped; i > 0 || in.place.Name == "" || in.ctx.Err() == nil {
				err = move(folder, temporary, folder, in.nameOf(i))
			}
			if err != nil {
				discard(folder, temporary)
			}
		}
		if in.settle(i, err); err != nil {
			for inner := i + 1; inner < len(in.entries) && in.entries[inner].depth > in.entries[i].depth; inner++ {
				in.statuses[inner] = failed
			}
		}
	}
	in.at.Close() // a folder that was merged is gone
}

func (in *Installer) finishFolder(i int) error {
	if in.statuses[i] == right || in.nameOf(i) == contents {
		return nil
	}
	folder, err := in.at.folderOf(i)
	if err == nil {
		err = in.dress(folder, in.nameOf(i), i)
	}
	// One that is somebody else's has all the same been given its files.
	if err != nil && (in.statuses[i] == made || !errors.Is(err, unix.EPERM)) {
		return fmt.Errorf("setting its mode and time: %w", err)
	}
	return nil
}
