package fileset

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// A Site is how a destination looks before anything is written. Machines that see the
// same folder give it the same name; those that do not, seldom do.
type Site struct {
	Parent string
	// Folder is empty unless the destination is one.
	Folder string
	IsLink bool
}

// Survey looks at a destination.
func Survey(destination string) Site {
	parent, _ := split(destination)
	return Site{identify(parent), identify(destination), isLink(destination)}
}

// split does not clean the path, which would be wrong where it has symbolic links.
func split(path string) (folder, name string) {
	folder, name = filepath.Split(strings.TrimRight(path, "/"))
	if folder == "" {
		folder = "."
	}
	return folder, name
}

func identify(folder string) string {
	fd, err := openAt(unix.AT_FDCWD, folder, openFolder&^unix.O_NOFOLLOW, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	_ = unix.Fstat(fd, &st)
	if s := systemOf(fd); s.shared() {
		return fmt.Sprintf("%x %d", s, st.Ino)
	}
	// Containers share a kernel, and so may share any folder.
	kernel, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return fmt.Sprintf("%s %d %d", bytes.TrimSpace(kernel), st.Dev, st.Ino)
}

func isLink(path string) bool {
	_, err := os.Readlink(strings.TrimRight(path, "/"))
	return err == nil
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
	info, err := os.Stat(destination)
	switch {
	case err != nil && l.entries[0].kind != kindSymlink && isLink(destination):
		return Place{}, errors.New("it is a symbolic link that leads nowhere")
	case l.hasSeveral() || strings.HasSuffix(destination, "/") && l.entries[0].kind != kindFolder:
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
