package files

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
)

// within is place for what cannot be done to the home itself.
func (h *home) within(r *http.Request, key string) (string, error) {
	place, err := Resolve(h.Desk, r.URL.Query().Get(key))
	if err == nil && place == filepath.Clean(h.Settings().Home) {
		err = api.Errorf(http.StatusBadRequest, "%s must name something inside your home", key)
	}
	return place, err
}

func taken(place string) error {
	return api.Errorf(http.StatusConflict, "%s exists already", Spell(filepath.Base(place)))
}

func (h *home) upload(r *http.Request) (e entry, _ error) {
	place, err := h.within(r, "path")
	if err != nil {
		return e, err
	}
	most, replace := h.Settings().MostUpload, flag(r, "replace")
	tooLarge := api.Errorf(http.StatusRequestEntityTooLarge, "an upload can have at most %d bytes; copy larger files with scp or rsync", most)
	if r.ContentLength > most {
		return e, tooLarge
	}
	target := place
	if _, err = os.Lstat(place); err == nil && !replace {
		return e, taken(place)
	} else if replace = err == nil; replace {
		target, err = writable(place)
	} else if err = nil; flag(r, "parents") {
		err = os.MkdirAll(filepath.Dir(place), 0o777)
	}
	if err != nil {
		return e, err
	}
	d, err := newDraft(target, replace)
	if err != nil {
		return e, err
	}
	defer d.discard()
	if size, err := io.Copy(d, io.LimitReader(r.Body, most+1)); err != nil {
		return e, err
	} else if size > most {
		return e, tooLarge
	}
	if err = d.complete(); err == nil {
		err = d.publish()
	}
	return look(place), err
}

func (h *home) makeFolder(r *http.Request) (e entry, _ error) {
	place, err := h.within(r, "path")
	if err != nil {
		return e, err
	}
	if flag(r, "parents") {
		err = os.MkdirAll(place, 0o777)
	} else if err = os.Mkdir(place, 0o777); errors.Is(err, fs.ErrExist) {
		err = taken(place)
	}
	return look(place), err
}

func (h *home) rename(r *http.Request) (e entry, _ error) {
	from, err := h.within(r, "path")
	if err != nil {
		return e, err
	}
	to, err := h.within(r, "to")
	if err != nil {
		return e, err
	}
	if look(filepath.Dir(to)).Kind != "folder" {
		return e, api.Errorf(http.StatusNotFound, "there is no folder %s", Spell(filepath.Dir(to)))
	}
	switch err = Move(from, to); {
	case errors.Is(err, syscall.EXDEV):
		err = errors.New("that is on another file system; move it with mv in a terminal")
	case errors.Is(err, syscall.EINVAL):
		err = errors.New("a folder cannot be moved into itself")
	}
	return look(to), err
}

// Move renames a file or folder, unless the new name is taken.
func Move(from, to string) error {
	err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOSYS) {
		err = moveByLink(from, to)
	}
	if errors.Is(err, fs.ErrExist) {
		return taken(to)
	}
	return err
}

// moveByLink is for NFS, which lacks that flag. Where it cannot link, as with a folder, it looks first.
func moveByLink(from, to string) error {
	if os.Link(from, to) == nil {
		err := os.Remove(from)
		if err != nil {
			os.Remove(to)
		}
		return err
	} else if _, err := os.Lstat(to); err == nil {
		return fs.ErrExist
	}
	return os.Rename(from, to)
}

// remove takes a link away, and never what it leads to.
func (h *home) remove(r *http.Request) (none api.None, _ error) {
	place, err := h.within(r, "path")
	if err != nil {
		return none, err
	}
	if err = os.Remove(place); !errors.Is(err, syscall.ENOTEMPTY) {
		return none, err
	} else if !flag(r, "recursive") {
		return none, api.Errorf(http.StatusConflict, "%s is not empty; add recursive=true to delete all that it holds", Spell(filepath.Base(place)))
	}
	return none, os.RemoveAll(place)
}
