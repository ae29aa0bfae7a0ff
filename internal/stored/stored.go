// Package stored reads and replaces small files of JSON that carry their format's number,
// and locks files against other processes.
package stored

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
)

var (
	// ErrDamaged follows the name of a file that no release wrote.
	ErrDamaged = errors.New("is damaged")
	// ErrLocked says that another holds the lock.
	ErrLocked = errors.New("is locked")
)

// Read fills into from an object whose "format" is at most known. A missing file leaves into as it is.
func Read(path string, known int, into any) error {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return Decode(path, text, known, into)
}

// Decode is Read for a file's text.
func Decode(path string, text []byte, known int, into any) error {
	var head struct{ Format int }
	if err := json.Unmarshal(text, &head); head.Format > known {
		return fmt.Errorf("%s has format %d, from a newer Huddle; this one reads format %d", path, head.Format, known)
	} else if err != nil || head.Format < 1 || json.Unmarshal(text, into) != nil {
		return fmt.Errorf("%s %w", path, ErrDamaged)
	}
	return nil
}

// Write replaces a file in one step, for its owner alone.
func Write(path string, content any) error {
	text, err := json.Marshal(content)
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, text, 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

// TryLock makes a file if need be, and holds it until it is closed. It takes a folder too.
func TryLock(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if errors.Is(err, syscall.EISDIR) {
		file, err = os.Open(path)
	}
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		return file, nil
	}
	file.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = ErrLocked
	}
	return nil, fmt.Errorf("%s %w", path, err)
}

// Lock is TryLock that waits its turn.
func Lock(ctx context.Context, path string) (*os.File, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		if file, err := TryLock(path); !errors.Is(err, ErrLocked) {
			return file, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}
