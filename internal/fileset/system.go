package fileset

import (
	"slices"

	"golang.org/x/sys/unix"
)

// A system is a type of file system, as statfs gives it.
type system uint32

func systemOf(fd int) system {
	var fs unix.Statfs_t
	_ = unix.Fstatfs(fd, &fs) // an unknown type is treated with most care
	return system(fs.Type)
}

// shared tells whether several machines can mount it at once.
func (s system) shared() bool {
	return slices.Contains([]system{
		unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CEPH_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC,
		unix.V9FS_MAGIC, unix.AFS_FS_MAGIC, unix.AFS_SUPER_MAGIC, unix.OCFS2_SUPER_MAGIC,
		0x0bd00bd0, // Lustre
		0x47504653, // GPFS
		0x19830326, // BeeGFS
		0x01161970, // GFS2
		0xaad7aaea, // PanFS
		0x18031977, // WekaFS
		0xbeefdead, // StorNext
		0xa501fcf5, // VxFS
	}, s)
}

// ordersRenames tells whether a power cut leaves the old or the new file without a flush.
func (s system) ordersRenames() bool { return s == unix.EXT4_SUPER_MAGIC || s == unix.TMPFS_MAGIC }

// stampsWrites is false where a write through a memory map may never change a file's times.
func (s system) stampsWrites() bool { return s != unix.TMPFS_MAGIC && s != unix.RAMFS_MAGIC }

// systems are known by device, for all regular files that went through stat.
type systems map[uint64]system

// stat is statAt, but does not settle for what a network file system has cached.
func (known systems) stat(folder int, name string, st *unix.Stat_t) error {
	if err := statAt(folder, name, st); err != nil || !isA(st, unix.S_IFREG) {
		return err
	}
	device := stampOf(st).device
	if s, seen := known[device]; seen && !s.shared() {
		return nil
	}
	// One that cannot be opened fails when it is read, or is replaced.
	if fd, err := openAt(folder, name, openFile, 0); err == nil {
		defer unix.Close(fd)
		known[device] = systemOf(fd)
		return unix.Fstat(fd, st)
	}
	return nil
}
