package fileset

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A Site is how a destination looks before anything is written. Machines that see the
// same folder give it the same name; those that do not, seldom do.
type Site struct {
	Parent string
	// Folder is empty unless the destination is one.
	Folder string
}

// Survey looks at a destination.
func Survey(destination string) Site {
	parent, _ := split(destination)
	return Site{identify(parent), identify(destination)}
}

// split does not clean the path, which would be wrong where it has symbolic links.
func split(path string) (folder, name string) {
	folder, name = filepath.Split(strings.TrimRight(path, "/"))
	if folder == "" {
		folder = "."
	}
	return folder, name
}

// sharedSystems are the types of file system that several machines can mount at once.
var sharedSystems = []uint32{
	unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CEPH_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC,
	unix.V9FS_MAGIC, unix.AFS_FS_MAGIC, unix.AFS_SUPER_MAGIC, unix.OCFS2_SUPER_MAGIC,
	0x0bd00bd0, // Lustre
	0x47504653, // GPFS
	0x19830326, // BeeGFS
	0x01161970, // GFS2
	0xaad7aaea, // PanFS
	0x18031977, // WekaFS
}

func identify(folder string) string {
	var st unix.Stat_t
	var system unix.Statfs_t
	if unix.Stat(folder, &st) != nil || !isA(&st, unix.S_IFDIR) || unix.Statfs(folder, &system) != nil {
		return ""
	}
	if slices.Contains(sharedSystems, uint32(system.Type)) {
		return fmt.Sprintf("%x %d", system.Type, st.Ino)
	}
	// Containers share a kernel, and so may share any folder.
	kernel, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return fmt.Sprintf("%s %d %d", bytes.TrimSpace(kernel), st.Dev, st.Ino)
}

// A Place says where a listing goes.
type Place struct {
	// Folder holds the copies, and must exist.
	Folder string
	// Name, if set, replaces that of the only source.
	Name string
	// Untrusted takes away the set-user-id and set-group-id bits.
	Untrusted bool
}

// Resolve applies the rules of cp -r to a destination, which is a folder or not.
func (l *Listing) Resolve(destination string, isFolder bool) (Place, error) {
	if isFolder {
		return Place{Folder: destination}, nil
	}
	several := slices.ContainsFunc(l.entries[1:], func(e entry) bool { return e.parent < 0 })
	info, err := os.Stat(destination)
	switch {
	case several || strings.HasSuffix(destination, "/") && l.entries[0].kind != kindFolder:
		if err == nil {
			return Place{}, unix.ENOTDIR
		}
		return Place{}, errors.Unwrap(err)
	case err == nil && l.entries[0].kind == kindFile && !info.IsDir():
		// cp writes to the file that a link leads to.
		if destination, err = filepath.EvalSymlinks(destination); err != nil {
			return Place{}, err
		}
	}
	folder, name := split(destination)
	if name == "." || name == ".." {
		return Place{}, unix.ENOENT
	}
	return Place{Folder: folder, Name: name}, nil
}
