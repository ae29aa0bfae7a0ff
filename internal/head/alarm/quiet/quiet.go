// Package quiet keeps the reasons not to wake anybody: silences, and stops that were
// ordered. Any process of the head may edit them, whether or not serve runs.
package quiet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/stored"
)

const (
	fileName = "quiet.json"
	format   = 1
)

// Reasons are all that is stored.
type Reasons struct {
	Format      int
	LastSilence int
	Silences    []Silence
	Stops       map[string]Stop

	// until remembers when the silences end for a rule and a node, which serve asks four times a second.
	until map[[2]string]time.Time
}

// Load is stored.Read, and says what is lost with a damaged file.
func Load(path string, known int, into any, loss string) error {
	err := stored.Read(path, known, into)
	if errors.Is(err, stored.ErrDamaged) {
		return fmt.Errorf("%w: start serve or remove it, which forgets %s", err, loss)
	}
	return err
}

// SetAside keeps a damaged file under another name.
func SetAside(path string) error { return os.Rename(path, path+".damaged") }

// Read returns the reasons, without the silences that have ended.
func Read(p paths.Paths) (*Reasons, error) {
	r := &Reasons{Format: format, until: map[[2]string]time.Time{}}
	if err := Load(p.InState(fileName), format, r, "the silences, and which nodes were shut down"); err != nil {
		return nil, err
	}
	now := time.Now()
	r.Silences = slices.DeleteFunc(r.Silences, func(s Silence) bool { return !now.Before(s.Until) })
	if r.Stops == nil {
		r.Stops = map[string]Stop{}
	}
	for i := range r.Silences {
		if err := r.Silences[i].parse(); err != nil {
			return nil, fmt.Errorf("%s %w: %w", p.InState(fileName), stored.ErrDamaged, err)
		}
	}
	return r, nil
}

func locked(p paths.Paths, do func() error) error {
	if err := os.MkdirAll(p.State, 0o700); err != nil {
		return err
	}
	lock, err := stored.Lock(context.Background(), p.InState("quiet.lock")) // it is held only for a moment
	if err != nil {
		return err
	}
	defer lock.Close()
	return do()
}

func edit(p paths.Paths, change func(*Reasons) error) error {
	return locked(p, func() error {
		r, err := Read(p)
		if err != nil {
			return err
		} else if err := change(r); err != nil {
			return err
		}
		return stored.Write(p.InState(fileName), r)
	})
}

// A Follower has the reasons of the moment, at the cost of a stat.
type Follower struct {
	Reasons
	read fs.FileInfo
}

// Refresh keeps what it had if it fails.
func (f *Follower) Refresh(p paths.Paths) error {
	info, err := os.Stat(p.InState(fileName))
	if errors.Is(err, fs.ErrNotExist) {
		*f = Follower{}
		return nil
	} else if err != nil || f.read != nil && os.SameFile(info, f.read) && info.ModTime().Equal(f.read.ModTime()) && info.Size() == f.read.Size() {
		return err
	}
	r, err := Read(p)
	if err == nil {
		f.Reasons, f.read = *r, info
	}
	return err
}

// Mend sets a damaged file aside, and stores the reasons that were last read in its place.
func (f *Follower) Mend(p paths.Paths) error {
	return locked(p, func() error {
		if _, err := Read(p); !errors.Is(err, stored.ErrDamaged) {
			return err
		} else if err := SetAside(p.InState(fileName)); err != nil {
			return err
		}
		f.Format = format
		return stored.Write(p.InState(fileName), f.Reasons)
	})
}

// Forget drops stops that are over, unless they were ordered anew meanwhile.
func (f *Follower) Forget(p paths.Paths, over map[string]Stop) error {
	isOver := func(node string, s Stop) bool { return over[node].Ordered.Equal(s.Ordered) }
	maps.DeleteFunc(f.Stops, isOver)
	return edit(p, func(r *Reasons) error {
		maps.DeleteFunc(r.Stops, isOver)
		return nil
	})
}
