package fileset

import (
	"errors"
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// This package works on descriptors, since os.File and long paths would double the
// cost of a small file.

const (
	openFolder = unix.O_PATH | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	// A pipe that has taken a file's place must not block.
	openFile = unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_NOFOLLOW | unix.O_CLOEXEC | unix.O_LARGEFILE
)

// An opener opens an entry in its folder.
type opener func(folder, entry, flags int) (int, error)

// A cursor keeps the folders open that lead to one entry, and the last file that it
// read. It follows no symbolic link on the way.
type cursor struct {
	listing *Listing
	base    int
	open    opener
	path    []step
	file    *step
}

type step struct{ entry, fd int }

// folderOf returns a descriptor that is good until the next call.
func (c *cursor) folderOf(i int) (int, error) {
	e := &c.listing.entries[i]
	if e.parent < 0 {
		return c.base, nil
	}
	level := int(e.depth) - 1
	if level < len(c.path) && c.path[level].entry == int(e.parent) {
		return c.path[level].fd, nil
	}
	above, err := c.folderOf(int(e.parent))
	if err != nil {
		return -1, err
	}
	c.leave(level)
	fd, err := c.open(above, int(e.parent), openFolder)
	if err == nil {
		c.path = append(c.path, step{int(e.parent), fd})
	}
	return fd, err
}

func (c *cursor) leave(level int) {
	for _, s := range c.path[level:] {
		unix.Close(s.fd)
	}
	c.path = c.path[:level]
}

// fileOf returns a descriptor that is good until the next call.
func (c *cursor) fileOf(i int) (int, error) {
	if c.file != nil && c.file.entry == i {
		return c.file.fd, nil
	}
	c.closeFile()
	fd, err := c.folderOf(i)
	if err == nil {
		fd, err = c.open(fd, i, openFile)
	}
	if err == nil {
		c.file = &step{i, fd}
	}
	return fd, err
}

func (c *cursor) closeFile() {
	if c.file != nil {
		unix.Close(c.file.fd)
		c.file = nil
	}
}

// Close implements swarm.Reader.
func (c *cursor) Close() {
	c.closeFile()
	c.leave(0)
}

// patiently repeats a call that a signal interrupted, as happens on network file systems.
func patiently(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}

func openAt(folder int, name string, flags int, mode uint32) (int, error) {
	return patiently(func() (int, error) { return unix.Openat(folder, name, flags, mode) })
}

func statAt(folder int, name string, st *unix.Stat_t) error {
	_, err := patiently(func() (int, error) { return 0, unix.Fstatat(folder, name, st, unix.AT_SYMLINK_NOFOLLOW) })
	return err
}

func readAt(fd int, into []byte, offset int64) error { return whole(unix.Pread, fd, into, offset) }

func writeAt(fd int, data []byte, offset int64) error { return whole(unix.Pwrite, fd, data, offset) }

func whole(call func(int, []byte, int64) (int, error), fd int, p []byte, offset int64) error {
	for len(p) > 0 {
		n, err := patiently(func() (int, error) { return call(fd, p, offset) })
		switch {
		case err != nil:
			return err
		case n == 0:
			return io.ErrUnexpectedEOF
		}
		p, offset = p[n:], offset+int64(n)
	}
	return nil
}

func readLinkAt(folder int, name string) (string, error) {
	var target [unix.PathMax]byte
	n, err := unix.Readlinkat(folder, name, target[:])
	return string(target[:max(n, 0)]), err
}

func namesIn(folder int, name string) ([]string, error) {
	fd, err := openAt(folder, name, openFile&^unix.O_NONBLOCK|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	return file.Readdirnames(0)
}

// pathOfDescriptor lets calls that take only a path act on what is open.
func pathOfDescriptor(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func isA(st *unix.Stat_t, format uint32) bool { return st.Mode&unix.S_IFMT == format }
