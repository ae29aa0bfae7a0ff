package packages

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/stored"
)

const (
	shelfFormat = 1
	shelfIndex  = "index.json"
)

// A shelf keeps the files that were downloaded for an image, for the nodes that missed them.
// One process at a time has it.
type shelf struct {
	Format int `json:"format"`
	// Files has, for each name that was added, all that came with it.
	Files map[string][]file `json:"files"`
	// Kin are the latest versions that differ in nothing but packages.
	Kin    []int  `json:"kin"`
	Levels Levels `json:"levels"`

	dir *os.File
}

type file struct {
	Package
	File string `json:"file"`
	// KiB is the room that a node needs for the file and for what it holds.
	KiB int64 `json:"kib"`
}

func shelfFolder(p paths.Paths, image string) string { return p.InState("packages/" + image) }

func openShelf(ctx context.Context, dir string) (*shelf, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := stored.Lock(ctx, dir)
	if err != nil {
		return nil, err
	}
	s, err := readShelf(dir)
	if err != nil {
		lock.Close()
		return nil, err
	}
	s.dir = lock
	return s, nil
}

// readShelf gives an empty one in place of one that is damaged: nodes can do without, by a reboot.
func readShelf(dir string) (*shelf, error) {
	s := &shelf{}
	err := stored.Read(filepath.Join(dir, shelfIndex), shelfFormat, s)
	if err == nil && s.Files != nil && s.Levels != nil {
		return s, nil
	} else if _, unread := errors.AsType[*fs.PathError](err); unread || errors.Is(err, stored.ErrDamaged) {
		err = nil
	}
	return &shelf{Format: shelfFormat, Files: map[string][]file{}, Levels: Levels{}}, err
}

func (s *shelf) path(name string) string { return filepath.Join(s.dir.Name(), filepath.Base(name)) }

// add keeps a file that came with some names.
func (s *shelf) add(names []string, f file, content io.Reader) error {
	pending, err := renameio.NewPendingFile(s.path(f.File), renameio.WithTempDir(s.dir.Name()), renameio.WithStaticPermissions(0o644))
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	size, err := io.Copy(pending, content)
	if err != nil {
		return err
	}
	f.KiB += size >> 10
	for _, name := range names {
		s.Files[name] = append(slices.DeleteFunc(s.Files[name], func(old file) bool { return old.File == f.File }), f)
	}
	return pending.CloseAtomicallyReplace()
}

func (s *shelf) save() error { return stored.Write(s.path(shelfIndex), s) }

// keepOnly drops the files of packages that the image does not have.
func (s *shelf) keepOnly(image List) error {
	kept := map[string]bool{shelfIndex: true}
	for name, files := range s.Files {
		if s.Files[name] = slices.DeleteFunc(files, func(f file) bool { return !image.has(f.Package) }); len(s.Files[name]) == 0 {
			delete(s.Files, name)
		}
		for _, f := range s.Files[name] {
			kept[f.File] = true
		}
	}
	if err := s.save(); err != nil {
		return err
	}
	entries, err := os.ReadDir(s.dir.Name())
	for _, entry := range entries {
		if !kept[entry.Name()] {
			err = errors.Join(err, os.Remove(s.path(entry.Name())))
		}
	}
	return err
}

// missing returns the files that came with some names and that a node lacks.
func (s *shelf) missing(names []string, installed List) (files []file) {
	for _, name := range names {
		for _, f := range s.Files[name] {
			if !installed.has(f.Package) && !slices.Contains(files, f) {
				files = append(files, f)
			}
		}
	}
	return files
}
