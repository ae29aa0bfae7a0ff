package files

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
)

// mostText is the size of the largest file that is read as text.
const mostText = 2 << 20

// A revision is a file's text, and the SHA-256 of the bytes that it comes from. In a save, those
// are the bytes that it replaces, and no version means that there is no file.
type revision struct {
	Text    string `json:"text"`
	Version string `json:"version"`
	form
}

type loaded struct {
	revision
	Writable bool `json:"writable"`
}

type saved struct {
	Version string `json:"version"`
}

func versionOf(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

// Read returns the content of a regular file that is small enough to be edited.
func Read(place string) ([]byte, error) {
	file, _, err := Open(place)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, mostText+1))
	if len(content) > mostText {
		return nil, tooLong(place)
	}
	return content, err
}

func tooLong(place string) error {
	return api.Errorf(http.StatusRequestEntityTooLarge, "%s is too large to edit here: the limit is %d MiB", Spell(filepath.Base(place)), mostText>>20)
}

func (h *home) load(r *http.Request) (l loaded, _ error) {
	place, err := h.place(r)
	if err != nil {
		return l, err
	}
	content, err := Read(place)
	if err != nil {
		return l, err
	}
	text, f, isText := decode(content)
	if !isText {
		return l, api.Errorf(http.StatusUnsupportedMediaType, "%s is not text", Spell(filepath.Base(place)))
	}
	return loaded{revision{text, versionOf(content), f}, unix.Access(place, unix.W_OK) == nil}, nil
}

// unchanged returns a file's content if it still has a version.
func unchanged(place, version string) ([]byte, error) {
	name := Spell(filepath.Base(place))
	content, err := Read(place)
	switch {
	case errors.Is(err, fs.ErrNotExist) && version == "":
		return nil, nil
	case errors.Is(err, fs.ErrNotExist):
		return nil, api.Errorf(http.StatusConflict, "%s was deleted or renamed since you read it", name)
	case err == nil && version == "":
		return nil, taken(place)
	case err == nil && versionOf(content) != version:
		return nil, api.Errorf(http.StatusConflict, "%s has changed since you read it", name)
	}
	return content, err
}

func (h *home) save(r *http.Request, in revision) (s saved, _ error) {
	place, err := h.within(r, "path")
	if err != nil {
		return s, err
	}
	h.saving.Lock()
	defer h.saving.Unlock()
	old, err := unchanged(place, in.Version)
	if err != nil {
		return s, err
	}
	_, was, _ := decode(old)
	content, err := form{cmp.Or(in.Encoding, was.Encoding), cmp.Or(in.LineEnd, was.LineEnd)}.encode(in.Text)
	if err != nil {
		return s, err
	} else if len(content) > mostText { // it could be neither read nor saved again
		return s, tooLong(place)
	}
	if in.Version == "" {
		err = os.MkdirAll(filepath.Dir(place), 0o777)
	} else {
		place, err = writable(place)
	}
	if err != nil {
		return s, err
	}
	err = swap(place, in.Version, content)
	if errors.Is(err, errMustStay) {
		err = h.overwrite(place, in.Version, content)
	}
	return saved{versionOf(content)}, err
}

var errMustStay = errors.New("a new file cannot stand for this one")

// swap puts a new file in the old one's place, unless that would change more than the content.
func swap(place, version string, content []byte) error {
	var old syscall.Stat_t
	replace := version != ""
	if replace && (syscall.Stat(place, &old) == nil && old.Nlink > 1 || unix.Access(filepath.Dir(place), unix.W_OK) != nil) {
		return errMustStay
	}
	d, err := newDraft(place, replace)
	if err != nil {
		return err
	}
	defer d.discard()
	if _, err = d.Write(content); err == nil {
		err = d.complete()
	}
	if err != nil {
		return err
	} else if replace && !d.faithful {
		return errMustStay
	}
	if _, err = unchanged(place, version); err != nil { // again, since the disk may have taken its time
		return err
	}
	return d.publish()
}

// overwrite is for a file with other names or another owner. That cannot be done in one step, so
// the whole text is on disk elsewhere until it is over, and a failure puts the old bytes back.
func (h *home) overwrite(place, version string, content []byte) error {
	spares := h.InState("saving")
	if err := os.MkdirAll(spares, 0o700); err != nil {
		return err
	}
	spare, err := os.CreateTemp(spares, fmt.Sprintf("%.40s-*", filepath.Base(place)))
	if err != nil {
		return err
	}
	defer os.Remove(spare.Name())
	defer spare.Close()
	if err := fill(spare, content); err != nil {
		return err
	}
	old, err := unchanged(place, version)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(place, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if err = fill(file, content); err != nil {
		_ = fill(file, old) // its blocks are still the file's, so this works on a full disk
	}
	return err
}

func fill(file *os.File, content []byte) error {
	if _, err := file.WriteAt(content, 0); err != nil {
		return err
	}
	return errors.Join(file.Truncate(int64(len(content))), file.Sync())
}
