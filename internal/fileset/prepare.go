package fileset

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/swarm"
)

var (
	errNotFolder = errors.New("it is not a folder, and the source is")
	errFolder    = errors.New("it is a folder, and the source is not")
	errStopped   = errors.New("the copy was stopped, so none of it is kept")
	errSpecial   = errors.New("it is a device, socket or pipe, which is never replaced")
)

// prepare decides what an entry needs, and does it unless that takes data.
func (in *Installer) prepare(i int) error {
	e := &in.entries[i]
	if e.kind == kindOmitted {
		return nil
	}
	folder, err := in.at.folderOf(i)
	if err != nil {
		return err
	}
	if e.parent >= 0 {
		in.hidden[i] = in.statuses[e.parent] == made
	}
	var old *unix.Stat_t
	if !in.hidden[i] {
		if err := in.systems.stat(folder, in.nameOf(i), &in.seen); err == nil {
			old = &in.seen
		} else if !errors.Is(err, unix.ENOENT) {
			return err
		}
	}
	switch {
	case e.kind == kindFolder:
		return in.prepareFolder(i, folder, old)
	case old == nil:
	case isA(old, unix.S_IFDIR):
		return errFolder
	case !isA(old, unix.S_IFREG) && !isA(old, unix.S_IFLNK) && (e.kind != kindPipe || !isA(old, unix.S_IFIFO)):
		return errSpecial
	case e.kind != kindHardLink && in.reuse(i, folder, old):
		in.statuses[i] = right
		return nil
	}
	return in.begin(i, folder)
}

func (in *Installer) prepareFolder(i, folder int, old *unix.Stat_t) error {
	if old != nil {
		if !isA(old, unix.S_IFDIR) {
			return errNotFolder
		}
		// A user's files that are sent as root must not change the mode of /etc, and a
		// folder that hands down its group goes on doing so.
		e := &in.entries[i]
		if e.mode |= old.Mode & unix.S_ISGID; os.Geteuid() == 0 && e.owner != old.Uid {
			e.mode = old.Mode & 0o7777
		}
		if in.statuses[i] = right; !in.looksRight(i, old) {
			in.statuses[i] = amiss
		}
		return nil
	}
	in.disturb(i, folder)
	name := in.nameOf(i)
	if !in.hidden[i] {
		name = temporaryName()
	}
	err := unix.Mkdirat(folder, name, 0o700)
	if in.statuses[i] = made; err == nil && !in.hidden[i] {
		in.staged[i] = name
	}
	return err
}

func (in *Installer) begin(i, folder int) error {
	e := &in.entries[i]
	switch in.statuses[i] = awaited; {
	case e.kind == kindHardLink, e.kind == kindFile && !onlyZeros(in.piecesOf(i)):
		return nil
	case e.kind == kindFile:
		file, err := in.create(i)
		if err != nil {
			return err
		}
		return in.commit(file)
	}
	in.statuses[i] = made
	in.disturb(i, folder)
	return replace(folder, in.nameOf(i), func(temporary string) (err error) {
		if e.kind == kindSymlink {
			err = unix.Symlinkat(e.target, folder, temporary)
		} else {
			err = unix.Mkfifoat(folder, temporary, 0o600)
		}
		if err != nil {
			return err
		}
		return in.dress(folder, temporary, i)
	})
}

// disturb gets the folder of an entry ready to be written to.
func (in *Installer) disturb(i, folder int) {
	switch parent := int(in.entries[i].parent); {
	case parent < 0 && !in.baseSwept:
		in.baseSwept = true
	case parent >= 0 && (in.statuses[parent] == right || in.statuses[parent] == amiss):
		in.statuses[parent] = disturbed
		if in.nameOf(parent) != contents {
			unlock(folder)
		}
	default:
		return
	}
	sweep(folder)
}

// modeOf is the mode for a copy with the owners in st. A program must not get to run
// as somebody that it did not before.
func (in *Installer) modeOf(i int, st *unix.Stat_t) uint32 {
	e := &in.entries[i]
	mode := e.mode
	if e.kind != kindFolder && (in.place.Untrusted || st.Uid != e.owner) {
		mode &^= unix.S_ISUID
	}
	if e.kind != kindFolder && (in.place.Untrusted || st.Gid != e.group) {
		mode &^= unix.S_ISGID
	}
	return mode
}

func (in *Installer) timesOf(i int) []unix.Timespec {
	modified, _ := unix.TimeToTimespec(time.Unix(in.entries[i].seconds, int64(in.entries[i].nanos))) // 32 bits may not hold it
	return []unix.Timespec{{Nsec: unix.UTIME_OMIT}, modified}
}

func (in *Installer) looksRight(i int, st *unix.Stat_t) bool {
	e := &in.entries[i]
	seconds, nanos := st.Mtim.Unix()
	return seconds == e.seconds && nanos == int64(e.nanos) && (e.kind == kindSymlink || st.Mode&0o7777 == in.modeOf(i, st))
}

// dress gives something the mode and time of an entry.
func (in *Installer) dress(folder int, name string, i int) error {
	if in.entries[i].kind != kindSymlink {
		fd, err := openAt(folder, name, openFolder&^unix.O_DIRECTORY, 0)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		var st unix.Stat_t
		if err = unix.Fstat(fd, &st); err == nil {
			err = unix.Chmod(pathOfDescriptor(fd), in.modeOf(i, &st))
		}
		if err != nil {
			return err
		}
	}
	return unix.UtimesNanoAt(folder, name, in.timesOf(i), unix.AT_SYMLINK_NOFOLLOW)
}

// reuse keeps what is there if its content is right and the rest can be put right.
func (in *Installer) reuse(i, folder int, old *unix.Stat_t) bool {
	e, name, id := &in.entries[i], in.nameOf(i), stampOf(old)
	looksRight := in.looksRight(i, old)
	// The file's other names must not change with it, nor be joined to it if the source's are not.
	if inode := [2]uint64{id.device, id.inode}; old.Nlink > 1 {
		if !looksRight || in.claimed[inode] {
			return false
		}
		in.claimed[inode] = true
	}
	switch e.kind {
	case kindFile:
		if !isA(old, unix.S_IFREG) || old.Size != e.size || !in.sameContent(i, id) {
			return false
		}
	case kindSymlink:
		if target, err := readLinkAt(folder, name); err != nil || target != e.target {
			return false
		}
	default:
		if !isA(old, unix.S_IFIFO) {
			return false
		}
	}
	return looksRight || in.dress(folder, name, i) == nil
}

func (in *Installer) sameContent(i int, id stamp) bool {
	pieces := in.piecesOf(i)
	if known := in.stamps.find(id); known != nil {
		for n := range pieces {
			if swarm.Hash(known[n*len(zeros):]) != pieces[n].Hash {
				return false
			}
		}
		return true
	}
	if len(pieces) == 0 {
		return true
	}
	began := time.Now()
	defer in.at.closeFile()
	fd, err := in.at.fileOf(i)
	for n := 0; err == nil && n < len(pieces); n++ {
		var hash swarm.Hash
		if hash, err = in.hasher.piece(fd, &in.entries[i], n, n == 0); hash != pieces[n].Hash || context.Cause(in.ctx) != nil {
			return false
		}
	}
	var st unix.Stat_t
	if err != nil || unix.Fstat(fd, &st) != nil || stampOf(&st) != id {
		return false
	}
	if id.settled(began) {
		in.stamps.add(id, pieces)
	}
	return true
}

// link makes a hard link, again and again if another machine replaces the original.
func (in *Installer) link(i int, originals *cursor) error {
	original := int(in.entries[i].original)
	if in.statuses[original] != right && in.statuses[original] != made {
		return errors.New("it is a link to " + in.pathOf(original) + ", which was not copied")
	}
	from, fromErr := originals.folderOf(original)
	folder, err := in.at.folderOf(i)
	if err = errors.Join(fromErr, err); err != nil {
		return err
	}
	if in.statuses[i] == awaited {
		in.statuses[i] = right
	}
	for range 64 {
		var want, have unix.Stat_t
		if statAt(from, in.nameOf(original), &want) == nil && statAt(folder, in.nameOf(i), &have) == nil && want.Dev == have.Dev && want.Ino == have.Ino {
			return nil
		}
		in.statuses[i] = made
		in.disturb(i, folder)
		err = replace(folder, in.nameOf(i), func(temporary string) error { return unix.Linkat(from, in.nameOf(original), folder, temporary, 0) })
		if err != nil && !errors.Is(err, unix.ENOENT) { // which is said of one that was just replaced
			break
		}
	}
	return err
}
