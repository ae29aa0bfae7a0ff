package image

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A layer deletes what lies below it with files of these names.
const (
	whiteout = ".wh."
	opaque   = ".wh..wh..opq"
)

// An unpacker writes one tar archive into a tree. The archive's links lead where they
// would on a node, and so never out of the tree.
type unpacker struct {
	files
	// own is nil unless the archive is a layer. It has what that made, which its whiteouts spare.
	own map[string]bool
	// times are those of folders, and are set last, since filling a folder changes its own.
	times  map[string]time.Time
	buffer []byte
	latest openFolder
}

// An openFolder is that of the entry before, if that was a plain file. Finding it takes far longer than writing one.
type openFolder struct {
	root *os.Root
	// given is its name in the archive, and resolved that without links.
	given, resolved string
}

func (u *unpacker) closeLatest() {
	if u.latest.root != nil {
		u.latest.root.Close()
	}
	u.latest = openFolder{}
}

// addNeighbour writes a new plain file beside the last, which cannot change where any name leads.
func (u *unpacker) addNeighbour(name string, h *tar.Header, content io.Reader) (done bool, _ error) {
	base := path.Base(name)
	if h.Typeflag != tar.TypeReg || path.Dir(name) != u.latest.given || strings.HasPrefix(base, whiteout) {
		return false, nil
	} else if _, err := u.latest.root.Lstat(base); !errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if u.own != nil {
		u.own[path.Join(u.latest.resolved, base)] = true
	}
	return true, u.create(base, h, content)
}

// create makes a file in the latest folder.
func (u *unpacker) create(base string, h *tar.Header, content io.Reader) error {
	delete(u.times, path.Join(u.latest.resolved, base))
	if err := u.fill(u.latest.root, base, os.O_WRONLY|os.O_CREATE|os.O_EXCL, h, content); err != nil {
		return err
	}
	return u.latest.root.Chtimes(base, h.ModTime, h.ModTime)
}

// untar unpacks an archive, which may be compressed. If diffID is set, it is a container
// image's layer with that hash.
func untar(ctx context.Context, into files, packed io.Reader, diffID string) error {
	plain, err := decompress(bufio.NewReaderSize(packed, 1<<20))
	if err != nil {
		return err
	}
	defer plain.Close()
	u := unpacker{files: into, times: map[string]time.Time{}, buffer: make([]byte, len(zeros))}
	defer u.closeLatest()
	hash, stream := sha256.New(), &watchedReader{ctx: ctx, from: plain}
	if diffID != "" {
		u.own, stream.from = map[string]bool{}, io.TeeReader(plain, hash)
	}
	archive := tar.NewReader(stream)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("not a whole tar archive: %w", err)
		}
		if err := u.add(header, archive); err != nil {
			return fmt.Errorf("%.200q: %w", header.Name, err)
		}
	}
	// The tar reader takes an archive that was cut between two files for a whole one.
	if stream.ended && diffID == "" {
		return errors.New("not a whole tar archive: it has no end mark")
	}
	if _, err := io.Copy(io.Discard, stream); err != nil { // checksums come last
		return err
	}
	if got := fmt.Sprintf("sha256:%x", hash.Sum(nil)); diffID != "" && got != diffID {
		return fmt.Errorf("it is damaged: its hash is %s", got)
	}
	for name, made := range u.times {
		_ = u.root.Chtimes(name, made, made) // a later entry may have taken its place
	}
	return nil
}

// A watchedReader stops when its context ends, and notes whether it was asked for more than it had.
type watchedReader struct {
	ctx   context.Context
	from  io.Reader
	ended bool
}

func (r *watchedReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.from.Read(p)
	r.ended = n == 0 && err != nil
	return n, err
}

// local takes a name from the archive's root, as tar does with absolute ones.
func local(name string) (string, error) {
	if slices.Contains(strings.Split(name, "/"), "..") {
		return "", errors.New("a name with .. could lead out of the image")
	}
	return path.Join(".", strings.TrimLeft(name, "/")), nil
}

func (u *unpacker) add(h *tar.Header, content io.Reader) error {
	name, err := local(h.Name)
	if err != nil || name == "." || h.Typeflag == tar.TypeXGlobalHeader {
		return err
	}
	if done, err := u.addNeighbour(name, h, content); done {
		return err
	}
	u.closeLatest()
	given := path.Dir(name)
	if name, err = u.place(name); err != nil {
		return err
	}
	if u.own != nil {
		dir, base := path.Split(name)
		if hidden, hides := strings.CutPrefix(base, whiteout); base == opaque {
			return u.hideIn(path.Clean(dir))
		} else if hides && (hidden == "" || hidden == "." || hidden == "..") {
			return errors.New("it is a whiteout of nothing")
		} else if hides {
			return u.hide(dir + hidden)
		}
		for own := name; !u.own[own]; own = path.Dir(own) {
			u.own[own] = true
		}
	}
	if h.Typeflag == tar.TypeLink {
		return u.hardLink(name, h.Linkname)
	}
	if info, err := u.root.Lstat(name); err != nil || !info.IsDir() || h.Typeflag != tar.TypeDir {
		if _, err := u.clear(name); err != nil {
			return err
		}
	}
	switch h.Typeflag {
	case tar.TypeChar, tar.TypeBlock: // a node's devices come from its kernel
		return nil
	case tar.TypeSymlink, tar.TypeFifo:
		return u.special(name, h)
	case tar.TypeDir:
		if _, err := u.mkdir(name); err != nil {
			return err
		}
		u.times[name] = h.ModTime
		return u.fill(u.root, name, os.O_RDONLY, h, content)
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		folder, err := u.root.OpenRoot(path.Dir(name))
		if err != nil {
			return err
		}
		u.latest = openFolder{folder, given, path.Dir(name)}
		return u.create(path.Base(name), h, content)
	}
	return fmt.Errorf("an image cannot hold a file of the type %q", h.Typeflag)
}

func (u *unpacker) hardLink(name, target string) error {
	target, err := local(target)
	if err == nil {
		target, err = u.place(target)
	}
	if err != nil || target == name { // tar links a file to itself if it is named twice
		return err
	}
	if _, err := u.clear(name); err != nil {
		return err
	}
	return u.root.Link(target, name)
}

// hide removes what lower layers put at a name.
func (u *unpacker) hide(name string) error {
	if u.own[name] {
		return u.hideIn(name)
	}
	return u.remove(name)
}

func (u *unpacker) hideIn(dir string) error {
	if info, _ := u.root.Lstat(dir); info == nil || !info.IsDir() {
		return nil
	}
	entries, err := fs.ReadDir(u, dir)
	for _, entry := range entries {
		err = errors.Join(err, u.hide(path.Join(dir, entry.Name())))
	}
	return err
}

// special makes a link or a pipe, neither of which can be opened.
func (u *unpacker) special(name string, h *tar.Header) error {
	dir, err := u.root.Open(path.Dir(name))
	if err != nil {
		return err
	}
	defer dir.Close()
	fd, base := int(dir.Fd()), path.Base(name)
	if h.Typeflag == tar.TypeSymlink {
		err = unix.Symlinkat(h.Linkname, fd, base)
	} else {
		err = errors.Join(unix.Mkfifoat(fd, base, 0), u.root.Chmod(name, h.FileInfo().Mode().Perm()))
	}
	made := unix.NsecToTimespec(h.ModTime.UnixNano())
	return errors.Join(err, u.root.Lchown(name, h.Uid, h.Gid), unix.UtimesNanoAt(fd, base, []unix.Timespec{made, made}, unix.AT_SYMLINK_NOFOLLOW))
}

var zeros [64 << 10]byte

// fill gives a file or folder its content and attributes. Zeros become holes.
func (u *unpacker) fill(in *os.Root, name string, flags int, h *tar.Header, content io.Reader) error {
	file, err := in.OpenFile(name, flags, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if h.Typeflag != tar.TypeDir {
		err = file.Truncate(h.Size)
		for at := int64(0); at < h.Size && err == nil; at += int64(len(zeros)) {
			piece := u.buffer[:min(int64(len(zeros)), h.Size-at)]
			if _, err = io.ReadFull(content, piece); err == nil && !bytes.Equal(piece, zeros[:len(piece)]) {
				_, err = file.WriteAt(piece, at)
			}
		}
	}
	// In this order, since a new owner costs a file its setuid bit and its capabilities.
	err = errors.Join(err, file.Chown(h.Uid, h.Gid), file.Chmod(h.FileInfo().Mode()))
	for key, value := range h.PAXRecords {
		if attribute, ok := strings.CutPrefix(key, "SCHILY.xattr."); ok && keptAttribute(attribute) {
			if failure := unix.Fsetxattr(int(file.Fd()), attribute, []byte(value), 0); failure != nil {
				err = errors.Join(err, fmt.Errorf("cannot keep its attribute %.80q: %w", attribute, failure))
			}
		}
	}
	return err
}

// keptAttribute leaves out labels, ACLs, which squashfs lacks, and what would steer the node's overlay.
func keptAttribute(name string) bool {
	return name == "security.capability" || strings.HasPrefix(name, "user.") && !strings.HasPrefix(name, "user.overlay.")
}
