package board

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"time"

	"github.com/google/renameio/v2"

	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/stored"
)

const (
	fileName = "board.json"
	format   = 1
	// A delay lets a rack's updates share one write. It grows with the file, so that writing takes
	// the same small share of the time in any cluster.
	leastDelay, delayEach = 200 * time.Millisecond, 200 * time.Microsecond
)

type file struct {
	Format int
	Nodes  map[string]Record
}

// Open is for serve, which must Close it. Nodes that were Ready are Lost until the new
// serve has logged in to them.
func Open(p paths.Paths) (*Board, error) {
	records, err := Read(p)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(p.State, 0o700); err != nil {
		return nil, err
	}
	b := &Board{path: p.InState(fileName), records: records}
	for node, record := range records {
		if record.Stage == Ready {
			b.Update(node, func(r *Record) { r.Stage, r.Trouble = Lost, "not reached since serve was started" })
		}
	}
	return b, b.Sync()
}

// Read returns the records as they were last stored, for other processes. Ready holds
// only while serve runs.
func Read(p paths.Paths) (map[string]Record, error) {
	var last file
	path := p.InState(fileName)
	switch err := stored.Read(path, format, &last); {
	case errors.Is(err, stored.ErrDamaged), err == nil && last.Format > 0 && last.Nodes == nil:
		return nil, fmt.Errorf("%s is damaged: remove it, which forgets how far each node has booted", path)
	case err != nil:
		return nil, err
	case last.Nodes == nil:
		return map[string]Record{}, nil
	}
	return last.Nodes, nil
}

// Erase makes every node one that was never seen. serve must not be running.
func Erase(p paths.Paths) error { return os.RemoveAll(p.InState(fileName)) }

// storeSoon needs the lock.
func (b *Board) storeSoon() {
	if b.soon != nil || b.closed {
		return
	}
	b.soon = time.AfterFunc(max(leastDelay, delayEach*time.Duration(len(b.records))), func() {
		err := b.Sync()
		b.mu.Lock()
		defer b.mu.Unlock()
		b.soon = nil
		if err != nil || b.stored < b.updates {
			b.storeSoon()
		}
	})
}

// Sync returns once all updates so far are stored. Concurrent calls share one write.
func (b *Board) Sync() error {
	b.mu.Lock()
	wanted := b.updates
	b.mu.Unlock()

	b.writing.Lock()
	defer b.writing.Unlock()
	b.mu.Lock()
	if b.stored >= wanted {
		b.mu.Unlock()
		return nil
	}
	records, updates := maps.Clone(b.records), b.updates
	b.mu.Unlock()
	text, err := json.Marshal(file{format, records})
	if err == nil {
		err = renameio.WriteFile(b.path, text, 0o600)
	}
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stored = updates
	return nil
}

// Close stores what is left.
func (b *Board) Close() error {
	b.mu.Lock()
	b.closed = true
	if b.soon != nil {
		b.soon.Stop()
	}
	b.mu.Unlock()
	return b.Sync()
}
