package fileset

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// CheckSources reports a source that is missing, and two that would get one name.
func CheckSources(paths []string) error {
	taken := claims{}
	for _, path := range paths {
		if _, err := os.Lstat(path); err != nil {
			return fmt.Errorf("%s: %w", path, errors.Unwrap(err))
		}
		if _, err := taken.claim(path); err != nil {
			return err
		}
	}
	return nil
}

// claims gives the source of each name in the destination.
type claims map[string]string

// claim reports whether the very same path came before.
func (c claims) claim(path string) (again bool, err error) {
	names, within := []string{nameOf(path)}, filepath.Dir(strings.TrimRight(path, "/"))
	if names[0] == contents {
		names, _ = namesIn(unix.AT_FDCWD, path) // the scan names the failure
		within = path
	}
	for _, name := range names {
		source := filepath.Join(within, name)
		switch other, taken := c[name]; {
		case taken && other == source && within != path:
			return true, nil
		case taken:
			return false, fmt.Errorf("%s and %s would get the same name", other, source)
		}
		c[name] = source
	}
	return false, nil
}

// nameOf is the name that cp would give a copy.
func nameOf(path string) string {
	if name := filepath.Base(path); name != ".." && name != "/" {
		return name
	}
	return contents
}

// ExpandHome reads a leading ~ as a shell would have.
func ExpandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	return path
}

// Scan lists and hashes files and folders. What it cannot read is left out and
// named in the source's Failures.
func Scan(ctx context.Context, paths []string) (*Source, error) {
	s := &Source{Listing: &Listing{}, tops: map[int]string{}}
	w := walker{Source: s, ctx: ctx, inodes: map[[2]uint64]int32{}, taken: claims{}, systems: systems{}}
	var absolute []string
	for _, path := range paths {
		if w.top(path); w.err != nil {
			return nil, w.err
		}
		full, _ := filepath.Abs(path) // it only names the stamps
		absolute = append(absolute, full)
	}
	s.stamps = loadStamps(s.Listing, w.systems, absolute...)
	return s, s.hashAll(ctx)
}

type walker struct {
	*Source
	ctx     context.Context
	inodes  map[[2]uint64]int32 // of files with several names
	taken   claims
	systems systems
	weight  int64 // about the size of the encoded listing
	err     error
}

func (w *walker) top(path string) {
	name := nameOf(path)
	switch again, err := w.taken.claim(path); {
	case err != nil:
		w.add(path, err)
	case again:
		// It still counts as a second source, which needs a folder to go to.
		w.entries, w.files = append(w.entries, entry{name: name, parent: -1}), append(w.files, sourceFile{})
	default:
		w.tops[len(w.entries)] = path
		w.visit(unix.AT_FDCWD, path, entry{name: name, parent: -1})
	}
}

func (w *walker) visit(folder int, path string, e entry) {
	i := len(w.entries)
	var st unix.Stat_t
	err := w.systems.stat(folder, path, &st)
	if err == nil {
		err = w.describe(&e, &st, folder, path)
	}
	w.entries, w.files = append(w.entries, e), append(w.files, sourceFile{stamp: stampOf(&st), maybeLive: mayBeLive(&st)})
	if w.weight += int64(len(e.name)+len(e.target)+20) + int64(pieceCount(e.size))*int64(len(zeros)); w.weight > maxListing {
		w.err = errTooMuch
	}
	if err == nil && e.kind == kindFolder {
		err = w.descend(folder, path, i)
	}
	if err != nil {
		w.add(w.pathOf(i), err)
	}
}

func (w *walker) describe(e *entry, st *unix.Stat_t, folder int, path string) (err error) {
	seconds, nanos := st.Mtim.Unix()
	e.mode, e.seconds, e.nanos = st.Mode&0o7777, seconds, uint32(nanos)
	e.owner, e.group = st.Uid, st.Gid
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		e.kind = kindFolder
	case unix.S_IFIFO:
		e.kind = kindPipe
	case unix.S_IFLNK:
		if e.target, err = readLinkAt(folder, path); err == nil {
			e.kind = kindSymlink
		}
	case unix.S_IFREG:
		if id := stampOf(st); st.Nlink > 1 {
			if original, seen := w.inodes[[2]uint64{id.device, id.inode}]; seen {
				e.kind, e.original = kindHardLink, original
				return nil
			}
			w.inodes[[2]uint64{id.device, id.inode}] = int32(len(w.entries))
		}
		e.kind, e.size, e.sparse = kindFile, st.Size, st.Blocks*512 < st.Size
	default:
		return errors.New("devices and sockets are not copied")
	}
	return err
}

func (w *walker) descend(above int, path string, i int) error {
	names, err := namesIn(above, path)
	if err != nil {
		return err
	}
	depth := w.entries[i].depth + 1
	if depth > maxDepth && len(names) > 0 {
		return fmt.Errorf("folders are nested more than %d deep", maxDepth)
	}
	folder, err := openAt(above, path, openFolder, 0)
	if err != nil {
		return err
	}
	defer unix.Close(folder)
	slices.Sort(names)
	// Growing by a quarter, as append does, would copy a long listing many times.
	if room := len(w.entries) + len(names); room > cap(w.entries) {
		w.entries, w.files = slices.Grow(w.entries, room), slices.Grow(w.files, room)
	}
	for _, name := range names {
		if w.err == nil && w.ctx.Err() != nil {
			w.err = context.Cause(w.ctx)
		}
		if w.err != nil {
			break
		}
		w.visit(folder, name, entry{name: name, parent: int32(i), depth: depth})
	}
	return nil
}
