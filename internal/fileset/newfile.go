package fileset

import (
	"context"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/swarm"
)

// A file above this size is written without a name where that can be done, so that
// not even a crash leaves part of it behind.
const namelessSize = 1 << 20

// A newFile is being written, from its start to its end.
type newFile struct {
	ctx        context.Context
	entry      int
	folder, fd int    // the writer's cursor stays in that folder meanwhile
	name       string // that it has now, if any
	sparse     bool
	written    int64
}

func (in *Installer) create(i int) (*newFile, error) {
	const flags = unix.O_RDWR | unix.O_CLOEXEC | unix.O_LARGEFILE
	folder, err := in.at.folderOf(i)
	if err != nil {
		return nil, err
	}
	f := &newFile{ctx: in.ctx, entry: i, folder: folder, name: in.nameOf(i), sparse: in.entries[i].sparse}
	mode := in.entries[i].mode & 0o777 // nobody else can enter a hidden folder
	if !in.hidden[i] {
		mode = 0o600
		in.disturb(i, folder)
		if in.entries[i].size > namelessSize {
			if f.fd, err = openAt(folder, ".", flags|unix.O_TMPFILE, mode); err == nil {
				f.name = ""
				return f, nil
			}
		}
		f.name = temporaryName()
	}
	if f.fd, err = openAt(folder, f.name, flags|unix.O_CREAT|unix.O_EXCL, mode); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *newFile) discard() {
	unix.Close(f.fd)
	if f.name != "" {
		_ = unix.Unlinkat(f.folder, f.name, 0)
	}
}

// write takes what lies before offset, and is not written yet, to be zeros.
func (f *newFile) write(data []byte, offset int64) error {
	if err := f.fill(offset); err != nil {
		return err
	}
	if f.written = offset + int64(len(data)); !f.sparse {
		return writeAt(f.fd, data, offset)
	}
	run := 0 // where the pages begin that are still to be written
	for at := 0; at < len(data); at += page {
		if end := min(at+page, len(data)); allZero(data[at:end]) {
			if err := writeAt(f.fd, data[run:at], offset+int64(run)); err != nil {
				return err
			}
			run = end
		}
	}
	return writeAt(f.fd, data[run:], offset+int64(run))
}

func (f *newFile) fill(end int64) error {
	if f.sparse || f.written >= end {
		return nil
	}
	for blank := make([]byte, min(end-f.written, swarm.MaxPiece)); f.written < end; f.written += int64(len(blank)) {
		blank = blank[:min(end-f.written, int64(len(blank)))]
		if err := writeAt(f.fd, blank, f.written); err != nil {
			return err
		}
		if f.ctx.Err() != nil {
			return context.Cause(f.ctx)
		}
	}
	return nil
}

// commit completes a file and gives it its name, or else removes it.
func (in *Installer) commit(f *newFile) error {
	var st unix.Stat_t
	err := in.complete(f)
	if err == nil {
		err = unix.Fstat(f.fd, &st)
	}
	// Most files in a hidden folder need nothing more.
	if mode := in.modeOf(f.entry, &st); err == nil && (st.Mode&0o7777 != mode || !in.hidden[f.entry]) {
		if err = unix.Fchmod(f.fd, mode); err == nil && !in.hidden[f.entry] {
			err = in.publish(f)
		}
		if err == nil {
			err = unix.Fstat(f.fd, &st)
		}
	}
	if err == nil {
		err, f.fd = unix.Close(f.fd), -1
	}
	if err != nil {
		f.discard()
		return err
	}
	in.statuses[f.entry] = made
	in.stamps.add(stampOf(&st), in.piecesOf(f.entry))
	return nil
}

func (in *Installer) complete(f *newFile) error {
	size := in.entries[f.entry].size
	err := f.fill(size)
	if err == nil && f.sparse {
		err = unix.Ftruncate(f.fd, size)
	}
	if err == nil && !in.hidden[f.entry] {
		err = in.succeed(f)
	}
	if err != nil {
		return err
	}
	// This is futimens, for which x/sys has no call.
	if _, _, errno := unix.Syscall6(unix.SYS_UTIMENSAT, uintptr(f.fd), 0, uintptr(unsafe.Pointer(&in.timesOf(f.entry)[0])), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// succeed gets a file ready to take the place of an old one, if there is one.
func (in *Installer) succeed(f *newFile) error {
	var old unix.Stat_t
	if statAt(f.folder, in.nameOf(f.entry), &old) != nil || !isA(&old, unix.S_IFREG) {
		return nil //nolint:nilerr // nothing is at stake
	}
	// The owner stays, as with cp, as far as this user can see to that.
	if unix.Fchown(f.fd, int(old.Uid), int(old.Gid)) != nil {
		_ = unix.Fchown(f.fd, -1, int(old.Gid))
	}
	// Otherwise a power cut could leave neither file. ext4 sees to that by itself.
	if in.systems[stampOf(&old).device].ordersRenames() {
		return nil
	}
	return unix.Fdatasync(f.fd)
}

func (in *Installer) publish(f *newFile) error {
	// NFS tells of a full disk when a descriptor is closed.
	twin, err := unix.FcntlInt(uintptr(f.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err == nil {
		err = unix.Close(twin)
	}
	if err == nil && f.name == "" {
		f.name = temporaryName()
		err = unix.Linkat(unix.AT_FDCWD, pathOfDescriptor(f.fd), f.folder, f.name, unix.AT_SYMLINK_FOLLOW)
	}
	if err != nil {
		return err
	}
	return unix.Renameat(f.folder, f.name, f.folder, in.nameOf(f.entry))
}
