package image

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"

	securejoin "github.com/cyphar/filepath-securejoin"
)

// files reaches into a tree as a program inside it would: a link to /run means the
// tree's own. os.Root refuses such links, and stands behind this so that no mistake leads out.
type files struct{ root *os.Root }

// resolve returns a name without links, whether or not there is such a file.
func (f files) resolve(name string) (string, error) {
	full, err := securejoin.SecureJoin(f.root.Name(), name)
	if err != nil {
		return "", err
	}
	return filepath.Rel(f.root.Name(), full)
}

// place is resolve, but does not follow a link at the end.
func (f files) place(name string) (string, error) {
	dir, err := f.resolve(path.Dir(name))
	return path.Join(dir, path.Base(name)), err
}

// Open implements fs.FS. It does not wait on a pipe, and opens no device.
func (f files) Open(name string) (fs.File, error) {
	info, err := f.Stat(name)
	if err != nil {
		return nil, err
	} else if !info.IsDir() && !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	name, _ = f.resolve(name)
	return f.root.Open(name)
}

// Stat implements fs.StatFS.
func (f files) Stat(name string) (fs.FileInfo, error) {
	name, err := f.resolve(name)
	if err != nil {
		return nil, err
	}
	return f.root.Lstat(name)
}

// has says whether any of the files is there.
func (f files) has(names ...string) bool {
	for _, name := range names {
		if _, err := f.Stat(name); err == nil {
			return true
		}
	}
	return false
}

// text returns what a file holds, or nothing.
func (f files) text(name string) string {
	data, _ := fs.ReadFile(f, name)
	return string(data)
}

// linksTo returns the target of a link, or nothing.
func (f files) linksTo(name string) string {
	name, _ = f.place(name)
	target, _ := f.root.Readlink(name)
	return target
}

// glob returns what some patterns match, dangling links too.
func (f files) glob(patterns ...string) (names []string) {
	for _, pattern := range patterns {
		found, _ := fs.Glob(f, pattern)
		if len(found) == 0 && f.linksTo(pattern) != "" {
			found = []string{pattern}
		}
		names = append(names, found...)
	}
	return names
}

func (f files) remove(names ...string) error {
	for _, name := range names {
		name, err := f.place(name)
		if err == nil {
			err = f.root.RemoveAll(name)
		}
		if err != nil && !errors.Is(err, syscall.ENOTDIR) {
			return err
		}
	}
	return nil
}

// mkdir makes a folder and those above it, whatever the umask, and returns its resolved name.
func (f files) mkdir(name string) (string, error) {
	name, err := f.resolve(name)
	if err != nil || f.has(name) {
		return name, err
	}
	if _, err := f.mkdir(path.Dir(name)); err != nil {
		return "", err
	}
	return name, errors.Join(f.root.Mkdir(name, 0o755), f.root.Chmod(name, 0o755))
}

// clear makes room for a new file, and returns its resolved name.
func (f files) clear(name string) (string, error) {
	dir, err := f.mkdir(path.Dir(name))
	if err != nil {
		return "", err
	}
	name = path.Join(dir, path.Base(name))
	return name, f.root.RemoveAll(name)
}

func (f files) write(name, text string, mode fs.FileMode) error {
	name, err := f.clear(name)
	if err != nil {
		return err
	}
	return errors.Join(f.root.WriteFile(name, []byte(text), mode), f.root.Chmod(name, mode))
}

func (f files) link(name, target string) error {
	name, err := f.clear(name)
	if err != nil {
		return err
	}
	return f.root.Symlink(target, name)
}

// rewrite changes a file in place, if there is one, and says whether that made a difference.
func (f files) rewrite(name string, change func(string) string) (bool, error) {
	old := f.text(name)
	text := change(old)
	if old == "" || text == old {
		return false, nil
	}
	name, _ = f.resolve(name)
	return true, f.root.WriteFile(name, []byte(text), 0)
}
