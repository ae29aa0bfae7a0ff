// Package roster is what a standing tree tells without being asked: which nodes it
// has, and how it reaches them. So a stuck tree cannot hold up a command, and a newer
// program can take over its nodes.
//
// The roster is a file in the user's private folder. Its writer keeps a lock on it,
// and without that lock it counts for nothing.
package roster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/private"
)

// format is the version of the file.
const format = 1

// ErrNoTree says that no tree is standing.
var ErrNoTree = errors.New("no tree is standing; raise one with huddle up")

// A Roster describes a standing tree.
type Roster struct {
	Format int
	// Program is the fingerprint of the program that holds the tree.
	Program string
	Idle    time.Duration
	Plans   []Plan
	// Pid is the process that holds the tree, or zero if it is in another namespace.
	Pid int `json:"-"`
}

// Nodes yields each node's Name and plan.
func (r *Roster) Nodes() iter.Seq2[string, *Plan] {
	return func(yield func(string, *Plan) bool) {
		for i := range r.Plans {
			for _, m := range r.Plans[i].Nodes() {
				if !yield(NameOf(m), &r.Plans[i]) {
					return
				}
			}
		}
	}
}

// Path names one of the standing tree's files, and makes their folder if need be. The
// names differ for each boot, since machines may share a $TMPDIR.
func Path(extension string) (string, error) {
	folder, err := private.Folder("tree")
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return filepath.Join(folder, fmt.Sprintf("tree-%.8s.%s", boot, extension)), err
}

// Read returns the roster of the tree that is standing. The tree's own process must
// not call it, since closing the file would drop its lock.
func Read() (*Roster, error) {
	if !private.Exists("tree") {
		return nil, ErrNoTree
	}
	path, err := Path("json")
	if err != nil {
		return nil, err
	}
	for {
		file, err := os.Open(path)
		if errors.Is(err, os.ErrNotExist) {
			return nil, ErrNoTree
		} else if err != nil {
			return nil, err
		}
		r, err := read(file)
		replaced := errors.Is(err, ErrNoTree) && !isAt(file, path)
		if file.Close(); !replaced {
			return r, err
		}
	}
}

func read(file *os.File) (*Roster, error) {
	lock := unix.Flock_t{Type: unix.F_RDLCK}
	if err := unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock); err != nil || lock.Type == unix.F_UNLCK {
		return nil, ErrNoTree
	}
	r := &Roster{Pid: max(0, int(lock.Pid))}
	text, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	valid := json.Unmarshal(text, r) == nil && r.Format == format
	for _, plan := range r.Plans {
		valid = valid && plan.Count >= 0 && plan.Count <= len(plan.Members)
	}
	if !valid {
		return nil, fmt.Errorf("%s is damaged or from a newer huddle; end process %d, which holds the standing tree", file.Name(), r.Pid)
	}
	return r, nil
}

func isAt(file *os.File, path string) bool {
	opened, openedErr := file.Stat()
	named, namedErr := os.Stat(path)
	return openedErr == nil && namedErr == nil && os.SameFile(opened, named)
}

// A Writer publishes rosters. The caller makes writers take turns.
type Writer struct {
	file *os.File
	path string
}

// Write replaces the roster in one step.
func (w *Writer) Write(r Roster) error {
	path, err := Path("json")
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	r.Format = format
	err = errors.Join(json.NewEncoder(file).Encode(r), unix.FcntlFlock(file.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}))
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		file.Close()
		os.Remove(file.Name())
		return err
	}
	w.file.Close()
	w.file, w.path = file, path
	return nil
}

// IsCurrent reports whether the roster is still the one that w wrote.
func (w *Writer) IsCurrent() bool { return isAt(w.file, w.path) }

// Remove withdraws the roster, which must be current.
func (w *Writer) Remove() error { return os.Remove(w.path) }
