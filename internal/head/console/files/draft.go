package files

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// A draft is a file's content on its way to its name. Where the file system allows, it has no
// name of its own meanwhile, so that not even a crash leaves part of it behind.
type draft struct {
	*os.File
	target, temporary string
	named, replace    bool
	// faithful says that it could be given the owner and attributes of what it replaces.
	faithful bool
}

// writable follows links to a regular file, and refuses one that its mode protects, as a rename would not.
func writable(place string) (target string, err error) {
	if target, err = filepath.EvalSymlinks(place); err != nil {
		return "", err
	}
	info, err := os.Stat(target)
	if err != nil {
		return "", err
	} else if !info.Mode().IsRegular() {
		return "", notRegular(info)
	}
	return target, unix.Access(target, unix.W_OK)
}

func newDraft(target string, replace bool) (d *draft, err error) {
	d = &draft{target: target, replace: replace, temporary: filepath.Join(filepath.Dir(target), ".huddle-"+rand.Text())}
	mode := os.FileMode(0o666)
	if replace {
		mode = 0o600 // until it has the old file's
	}
	if d.File, err = os.OpenFile(filepath.Dir(target), os.O_WRONLY|unix.O_TMPFILE, mode); err != nil {
		d.named = true
		d.File, err = os.OpenFile(d.temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	}
	return d, err
}

func (d *draft) discard() {
	d.Close()
	if d.named {
		os.Remove(d.temporary)
	}
}

// complete does all that is slow or likely to fail, and leaves only the rename.
func (d *draft) complete() error {
	if d.replace {
		old, err := os.Stat(d.target)
		if err != nil {
			return err
		}
		owner := old.Sys().(*syscall.Stat_t)
		_ = d.Chown(-1, int(owner.Gid)) // the group at least
		d.faithful = errors.Join(d.Chown(int(owner.Uid), int(owner.Gid)), d.copyAttributes()) == nil
		if err := d.Chmod(old.Mode()); err != nil {
			return err
		}
	}
	if err := d.Sync(); err != nil || d.named {
		return err
	}
	d.named = true
	return unix.Linkat(unix.AT_FDCWD, fmt.Sprint("/proc/self/fd/", d.Fd()), unix.AT_FDCWD, d.temporary, unix.AT_SYMLINK_FOLLOW)
}

// copyAttributes carries over access lists and the like.
func (d *draft) copyAttributes() error {
	const mostAttribute = 64 << 10
	_ = unix.Fremovexattr(int(d.Fd()), "system.posix_acl_access") // one that the folder handed down
	buffer := make([]byte, mostAttribute)
	size, err := unix.Listxattr(d.target, buffer)
	if errors.Is(err, unix.ENOTSUP) {
		return nil
	} else if err != nil {
		return err
	}
	for name := range strings.FieldsFuncSeq(string(buffer[:size]), func(r rune) bool { return r == 0 }) {
		size, failed := unix.Getxattr(d.target, name, buffer)
		if failed == nil {
			failed = unix.Fsetxattr(int(d.Fd()), name, buffer[:size], 0)
		}
		err = errors.Join(err, failed)
	}
	return err
}

func (d *draft) publish() error {
	if d.replace {
		return os.Rename(d.temporary, d.target)
	}
	return Move(d.temporary, d.target)
}
