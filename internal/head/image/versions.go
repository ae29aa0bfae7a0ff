package image

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/stored"
	"github.com/huddle-hpc/huddle/nodeset"
)

const (
	// keptVersions is how many of the newest are kept for rolling back.
	keptVersions = 4
	// bootTime is how long a node may take from learning of a version to being on the board with it.
	bootTime = time.Hour
	lockFile = "lock"
)

// A turn is the sole right to change an image.
type turn struct {
	Store
	*index
	lock *os.File
}

// take waits for the image's turn, and sweeps all images that nobody is working on.
func (s Store) take(ctx context.Context, name string) (*turn, error) {
	for waited := false; ; waited = true {
		t, err := s.try(name)
		if err == nil {
			for _, other := range s.names() {
				if idle, err := s.try(other); err == nil {
					idle.end()
				}
			}
			t.sweep()
		}
		if !errors.Is(err, stored.ErrLocked) {
			return t, err
		}
		if !waited {
			s.say("%s: waiting for another build, shell or change of this image to end", name)
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (s Store) try(name string) (*turn, error) {
	dir, err := s.folder(name)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return nil, err
	}
	t := &turn{Store: s}
	if t.lock, err = stored.TryLock(filepath.Join(dir, lockFile)); err != nil {
		return nil, err
	} else if t.index, err = s.index(name); err != nil {
		t.lock.Close()
		return nil, err
	}
	return t, nil
}

func (t *turn) end() {
	t.sweep()
	t.lock.Close()
}

// sweep removes what the stored index does not name. What resists is tried again next time.
func (t *turn) sweep() {
	stored, err := t.Store.index(t.name)
	if err != nil {
		return
	}
	kept := []string{lockFile, indexFile}
	if len(stored.Versions) > 0 {
		kept = append(kept, listsFolder)
	}
	entries, _ := os.ReadDir(t.dir)
	for _, entry := range entries {
		number, _ := strconv.Atoi(entry.Name())
		if _, err := stored.get(number); err != nil && !slices.Contains(kept, entry.Name()) {
			_ = os.RemoveAll(filepath.Join(t.dir, entry.Name()))
		}
	}
}

// Add makes a new version current, with the files that fill writes where the version says.
func (s Store) Add(ctx context.Context, v Version, fill func(*Version) error) (*Version, error) {
	t, err := s.take(ctx, v.Image)
	if err != nil {
		return nil, err
	}
	defer t.end()
	if err := t.draft(&v, fill); err != nil {
		return nil, err
	}
	return &v, t.publish(&v)
}

// draft writes the next version, which nobody can see yet.
func (t *turn) draft(v *Version, fill func(*Version) error) (err error) {
	v.Image, v.Number, v.Made = t.name, t.Last+1, time.Now().Truncate(time.Second)
	v.Dir = filepath.Join(t.dir, strconv.Itoa(v.Number))
	if err := os.Mkdir(v.Dir, 0o700); err != nil {
		return err
	}
	if err := fill(v); err != nil {
		return err
	}
	v.Hash, v.Size, err = hashFile(v.Root())
	return err
}

func (t *turn) publish(v *Version) error {
	entries, err := os.ReadDir(v.Dir)
	for _, entry := range entries {
		err = errors.Join(err, flush(filepath.Join(v.Dir, entry.Name())))
	}
	if err = errors.Join(err, flush(v.Dir, t.dir)); err != nil {
		return err
	}
	t.Last, t.Versions = v.Number, append(t.Versions, v)
	return t.use(v)
}

// use makes a version current, and drops those that nobody can want any more.
func (t *turn) use(v *Version) error {
	if old, err := t.current(); err == nil {
		old.Retired = time.Now().Truncate(time.Second)
	}
	v.Retired = time.Time{}
	if booted, err := t.Booted(t.name); err == nil && len(t.Versions) > keptVersions {
		newest := t.Versions[len(t.Versions)-keptVersions].Number
		t.Versions = slices.DeleteFunc(t.Versions, func(v *Version) bool {
			return v.Number < newest && !v.IsCurrent() && time.Since(v.Retired) > bootTime && booted[v.Number] == ""
		})
	}
	return t.save()
}

// Booted returns, for versions of an image, the folded set of the nodes that last booted from each.
func (s Store) Booted(name string) (map[int]string, error) {
	records, err := board.Read(s.Paths)
	if err != nil {
		return nil, err
	}
	sets := map[int]*nodeset.Builder{}
	for node, record := range records {
		if record.Image == name {
			if sets[record.Version] == nil {
				sets[record.Version] = new(nodeset.Builder)
			}
			sets[record.Version].Add(node)
		}
	}
	booted := map[int]string{}
	for number, set := range sets {
		booted[number] = set.Set().String()
	}
	return booted, nil
}

// takeBuilt is take for an image that must exist. It also returns the current version.
func (s Store) takeBuilt(ctx context.Context, name string) (*turn, *Version, error) {
	if _, err := s.Current(name); err != nil { // before a mistyped name gets a folder
		return nil, nil, err
	}
	t, err := s.take(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	v, err := t.current()
	if err != nil {
		t.end()
	}
	return t, v, err
}

// Rollback makes a kept version current. The number 0 is the one below the current one.
func (s Store) Rollback(ctx context.Context, name string, number int) (*Version, error) {
	t, current, err := s.takeBuilt(ctx, name)
	if err != nil {
		return nil, err
	}
	defer t.end()
	if number == 0 {
		at := slices.Index(t.Versions, current)
		if at == 0 {
			return nil, fmt.Errorf("image %s has no version before %d", name, current.Number)
		}
		number = t.Versions[at-1].Number
	}
	v, err := t.get(number)
	if err != nil {
		return nil, err
	}
	return v, t.use(v)
}

// Remove deletes a version that is not current, or with the number 0 the whole image.
// Unless forced, it refuses what a node booted from.
func (s Store) Remove(ctx context.Context, name string, number int, force bool) error {
	t, current, err := s.takeBuilt(ctx, name)
	if err != nil {
		return err
	}
	defer t.end()
	if number == current.Number {
		return fmt.Errorf("version %d of %s is the current one: roll back first, or remove the whole image", number, name)
	} else if _, err := t.get(number); err != nil && number != 0 {
		return err
	}
	doomed := func(v *Version) bool { return number == 0 || v.Number == number }
	if !force {
		booted, err := s.Booted(name)
		if err != nil {
			return err
		}
		for _, v := range t.Versions {
			if nodes := booted[v.Number]; doomed(v) && nodes != "" {
				return fmt.Errorf("%s booted from version %d of %s, and may still read it; --force removes it anyway", nodes, v.Number, name)
			}
		}
	}
	t.Versions = slices.DeleteFunc(t.Versions, doomed)
	return t.save()
}

func hashFile(path string) (string, int64, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", 0, err
	}
	defer file.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), size, err
}
