package bundle

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	maxLinks = 40 // as the kernel has it
	modeBits = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky
)

// A place is a name in an open folder, which no user can swap for another meanwhile.
type place struct {
	folder *os.Root
	name   string
}

// locate follows the links that lead to a path as the system at root would, but not one
// at its end. If made is set, it makes the folders that are missing and tells of each.
// The caller closes the folder.
func locate(root, file string, made func(folder string)) (place, error) {
	top, err := os.OpenRoot(root)
	if err != nil {
		return place{}, err
	}
	open, names := []*os.Root{top}, []string{"/"}
	backTo := func(depth int) {
		for _, folder := range open[depth:] {
			folder.Close()
		}
		open, names = open[:depth], names[:depth]
	}
	defer func() { backTo(0) }()
	for rest, links := strings.Split(path.Dir(file), "/"), 0; len(rest) > 0; {
		here, name := open[len(open)-1], rest[0]
		if rest = rest[1:]; name == "" || name == "." {
			continue
		} else if name == ".." {
			backTo(max(1, len(open)-1))
			continue
		}
		reached := path.Join(path.Join(names...), name)
		info, err := here.Lstat(name)
		isNew := errors.Is(err, fs.ErrNotExist) && made != nil
		if isNew {
			if err = here.Mkdir(name, 0o755); err == nil {
				made(reached)
				info, err = here.Lstat(name)
			}
		}
		switch {
		case err != nil:
			return place{}, err
		case info.IsDir():
			next, err := enter(here, name)
			if err != nil {
				return place{}, err
			}
			if open, names = append(open, next), append(names, name); isNew {
				_ = next.Chmod(".", 0o755) // whatever the umask; some file systems have no modes
			}
			continue
		case info.Mode().Type() != fs.ModeSymlink:
			return place{}, fmt.Errorf("%s: %w", reached, syscall.ENOTDIR)
		case ownerOf(info).uid != 0 && ownerOf(info).uid != os.Geteuid():
			return place{}, fmt.Errorf("%s is a user's link, which could lead anywhere", reached)
		}
		target, err := here.Readlink(name)
		if links++; err != nil || links > maxLinks {
			return place{}, cmp.Or(err, error(syscall.ELOOP))
		}
		if rest = append(strings.Split(target, "/"), rest...); path.IsAbs(target) {
			backTo(1)
		}
	}
	folder, err := open[len(open)-1].OpenRoot(".")
	return place{folder, path.Base(file)}, err
}

var errSwapped = errors.New("it was replaced during the update")

// enter opens a folder. OpenRoot alone would follow a link that has just taken its place.
func enter(parent *os.Root, name string) (*os.Root, error) {
	folder, err := parent.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	opened, openedErr := folder.Stat(".")
	named, err := parent.Lstat(name)
	if err = cmp.Or(err, openedErr); err != nil || !os.SameFile(opened, named) {
		folder.Close()
		return nil, cmp.Or(err, errSwapped)
	}
	return folder, nil
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// A shape is all of a file but its content.
type shape struct {
	link string
	mode fs.FileMode // zero for a link
	owner
}

// inspect returns what is at a place, with its content unless it is a link.
func (p place) inspect(use func(shape, io.Reader) error) error {
	info, err := p.folder.Lstat(p.name)
	switch {
	case err != nil:
		return err
	case info.Mode().Type() == fs.ModeSymlink:
		link, err := p.folder.Readlink(p.name)
		if err != nil {
			return err
		}
		return use(shape{link: link, owner: ownerOf(info)}, strings.NewReader(""))
	case info.IsDir():
		return syscall.EISDIR
	case !info.Mode().IsRegular():
		return errors.New("is a device, a pipe or a socket")
	}
	file, err := p.folder.OpenFile(p.name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	// Should a link have come meanwhile, its target must not get the owner of what was there.
	if info, err = file.Stat(); err != nil || !info.Mode().IsRegular() {
		return cmp.Or(err, errSwapped)
	}
	return use(shape{mode: info.Mode() & modeBits, owner: ownerOf(info)}, file)
}

// holds says whether the entry is at the place already.
func (p place) holds(want shape, e Entry) (same bool) {
	_ = p.inspect(func(found shape, content io.Reader) error { // what cannot be read is not the same
		hash := sha256.New()
		_, err := io.Copy(hash, io.LimitReader(content, int64(e.Size)+1))
		same = err == nil && found == want && (want.link != "" || hex.EncodeToString(hash.Sum(nil)) == e.Hash)
		return nil
	})
	return same
}

// replace has a new file made under another name, and then gives it the place's.
func (p place) replace(create func(name string) error) error {
	host, _ := os.Hostname() // other nodes may be writing to the same folder
	name := ".huddle-new-" + host
	_ = p.folder.Remove(name) // one that a crash left
	defer func() { _ = p.folder.Remove(name) }()
	if err := create(name); err != nil {
		return err
	}
	return p.folder.Rename(name, p.name)
}

func (p place) write(s shape, content io.Reader) error {
	return p.replace(func(name string) error {
		if s.link != "" {
			if err := p.folder.Symlink(s.link, name); err != nil {
				return err
			}
			return p.folder.Lchown(name, s.uid, s.gid)
		}
		file, err := p.folder.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		defer file.Close()
		if _, err := io.Copy(file, content); err != nil {
			return err
		}
		if err := file.Chown(s.uid, s.gid); err != nil { // first, since it clears setuid
			return err
		}
		return cmp.Or(file.Chmod(s.mode), file.Sync())
	})
}

// copyTo makes a hard link where it can, which also keeps times and capabilities.
func (p place) copyTo(to place) error {
	return p.inspect(func(s shape, content io.Reader) error {
		err := to.replace(func(name string) error {
			from, err := p.folder.Open(".")
			if err != nil {
				return err
			}
			defer from.Close()
			into, err := to.folder.Open(".")
			if err != nil {
				return err
			}
			defer into.Close()
			return unix.Linkat(int(from.Fd()), p.name, int(into.Fd()), name, 0)
		})
		if err != nil {
			err = to.write(s, content)
		}
		return err
	})
}

// about names the file in place of the call and the temporary name that an error has.
func about(file string, err error) error {
	if inner := errors.Unwrap(err); errors.As(err, new(*fs.PathError)) || errors.As(err, new(*os.LinkError)) {
		err = cmp.Or(inner, err)
	}
	return fmt.Errorf("%s: %w", file, err)
}
