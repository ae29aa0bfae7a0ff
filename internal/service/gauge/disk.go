package gauge

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/fileset"
)

const (
	// Block is what is written at once, and so the least size of the file.
	Block = 1 << 20
	page  = 4096
	// diskShare is how many times more space must be free than is taken.
	diskShare = 10
	zfsMagic  = 0x2fc12fc1
)

// A volume is the file system under a folder.
type volume struct {
	kind uint32
	free int64
}

func (v volume) inRAM() bool { return v.kind == unix.TMPFS_MAGIC || v.kind == unix.RAMFS_MAGIC }

// room is the most that one node may write.
func (v volume) room(request Request, spareMemory int64) int64 {
	free, sharers := v.free/diskShare, request.Sharers
	switch v.kind {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, zfsMagic:
	case unix.RAMFS_MAGIC: // which has no size
		free = spareMemory / memoryShare
	case unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC:
		free = min(free, spareMemory/memoryShare)
	default: // all nodes may be writing to one server
		sharers = max(sharers, request.Nodes)
	}
	return min(request.Size, free/int64(sharers)) / Block * Block
}

func measureDisk(ctx context.Context, request Request) (reply Reply, err error) {
	defer func() {
		if path := (*fs.PathError)(nil); errors.As(err, &path) {
			err = path.Err // without the file's random name, equal causes fold
		}
		if err != nil {
			err = fmt.Errorf("cannot measure %s: %w", request.Folder, err)
		}
	}()
	file, err := unlinkedFile(fileset.ExpandHome(request.Folder))
	if err != nil {
		return reply, err
	}
	defer file.Close()
	var stat unix.Statfs_t
	root := os.DirFS("/")
	spare, err := spareMemory(root)
	if err = errors.Join(err, unix.Fstatfs(int(file.Fd()), &stat)); err != nil {
		return reply, err
	}
	v := volume{uint32(stat.Type), int64(stat.Bavail) * int64(stat.Frsize)} //nolint:unconvert // the types differ by architecture
	room := v.room(request, spare)
	if room < Block {
		return reply, errors.New("too little space is free")
	}
	_, notDirect := unix.FcntlInt(file.Fd(), unix.F_SETFL, unix.O_DIRECT)
	before, counted := number(root, "proc/self/io", "write_bytes:")
	if reply.Values, err = exercise(ctx, file, room, request.Time); err != nil {
		return reply, err
	}
	// An overlay does not say what lies under it, but writes to RAM are not counted as I/O.
	after, _ := number(root, "proc/self/io", "write_bytes:")
	reply.InRAM = v.inRAM() || v.kind == unix.OVERLAYFS_SUPER_MAGIC && counted && float64(after-before) < reply.Values["used"]/2
	switch {
	case reply.InRAM:
		reply.Note = request.Folder + " is in RAM, so no disk was measured; name another with --folder"
	case notDirect != nil:
		reply.Note = request.Folder + " has no direct I/O, so caches may flatter the figures"
	case room < min(request.Size, 64*Block)/Block*Block:
		reply.Note = "little space is free in " + request.Folder + ", so the figures are rough"
	}
	return reply, nil
}

// unlinkedFile has no name, so its space comes back however the agent ends.
func unlinkedFile(folder string) (*os.File, error) {
	file, err := os.OpenFile(folder, os.O_RDWR|os.O_EXCL|unix.O_TMPFILE, 0o600)
	if err == nil {
		return file, nil
	}
	if file, err = os.CreateTemp(folder, ".huddle-bench-"); err != nil { // NFS has no O_TMPFILE
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// exercise writes until the file has its size or half the time is gone, and then reads.
func exercise(ctx context.Context, file *os.File, size int64, length time.Duration) (map[string]float64, error) {
	buffer, err := unix.Mmap(-1, 0, Block, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS) // aligned
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Munmap(buffer) }()
	_, _ = rand.NewChaCha8([32]byte{}).Read(buffer) // so that nothing can compress it
	// repeat returns how many steps it took, and how many that is a second.
	repeat := func(most int64, length time.Duration, step func(int64) (int, error)) (steps int64, rate float64) {
		began := time.Now()
		for ; err == nil && steps < most && (steps == 0 || time.Since(began) < length); steps++ {
			if _, err = step(steps); err == nil {
				err = context.Cause(ctx)
			}
		}
		if err == nil {
			err = file.Sync()
		}
		rate = float64(steps) / time.Since(began).Seconds()
		_ = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED) // for want of direct I/O
		return steps, rate
	}
	blocks, writes := repeat(size/Block, length/2, func(i int64) (int, error) { return file.WriteAt(buffer, i*Block) })
	_, reads := repeat(blocks, length/4, func(i int64) (int, error) { return file.ReadAt(buffer, i*Block) })
	pages := blocks * Block / page
	_, seeks := repeat(pages, length/4, func(int64) (int, error) { return file.ReadAt(buffer[:page], rand.Int64N(pages)*page) })
	return map[string]float64{"write": writes * Block, "read": reads * Block, "random": seeks, "used": float64(blocks * Block)}, err
}
