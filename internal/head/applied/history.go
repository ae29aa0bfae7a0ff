package applied

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/stored"
	"github.com/huddle-hpc/huddle/nodeset"
)

const (
	format = 1
	// kept is how many generations there are at most.
	kept        = 20
	historyFile = "history.json"
)

// A history is the store, read and locked. Its folder holds historyFile, and each file's content under its hash.
type history struct {
	Format int
	// Revision counts the saves.
	Revision    int
	Generations []*generation

	main, folder string
	// known, if set, need not be loaded again.
	known *config.Cluster
	lock  *os.File
}

// A part is one configuration.
type part struct {
	// Trial is the node set that has it, or empty for the rest.
	Trial   string `json:",omitempty"`
	Hashes  map[string]string
	Matches map[string][]string `json:",omitempty"`

	// Either cluster or Hashes can be missing, until the part is loaded or saved.
	cluster *config.Cluster
}

func (p part) trial() nodeset.Set {
	set, _ := nodeset.Parse(p.Trial) // blank is none
	return set
}

func hash(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// Stamp is cheap, and changes when anything is applied.
func (s Store) Stamp() time.Time {
	info, err := os.Stat(filepath.Join(s.Paths.InState("applied"), historyFile))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// open makes nothing unless it is to write.
func (s Store) open(write bool) (h *history, err error) {
	h = &history{Format: format, main: s.Paths.Config, folder: s.Paths.InState("applied")}
	how := syscall.LOCK_SH
	if write {
		how = syscall.LOCK_EX
		if err = os.MkdirAll(filepath.Dir(s.Paths.State), 0o755); err == nil {
			err = os.MkdirAll(h.folder, 0o700)
		}
	}
	if err == nil {
		h.lock, err = os.Open(h.folder)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist) && !write:
		return h, nil
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("%w; this takes root", err)
	case err != nil:
		return nil, err
	}
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(h.lock.Fd()), how)
	}
	if err == nil {
		err = h.read()
	}
	if err != nil {
		h.close()
		return nil, err
	}
	return h, nil
}

func (h *history) close() { h.lock.Close() }

func (h *history) read() error {
	path := filepath.Join(h.folder, historyFile)
	err := stored.Read(path, format, h)
	if errors.Is(err, stored.ErrDamaged) || err == nil && h.Revision > 0 && (h.current() == nil || len(h.current().Parts) == 0) {
		return fmt.Errorf("%s %w; remove its folder, and apply starts afresh from cluster.yaml", path, stored.ErrDamaged)
	}
	return err
}

func (h *history) current() *generation {
	if len(h.Generations) == 0 {
		return nil
	}
	return h.Generations[len(h.Generations)-1]
}

func (h *history) loadPart(p *part) (err error) {
	if p.cluster != nil {
		return nil
	}
	source := config.Source{Main: h.main, Files: map[string][]byte{}, Matches: p.Matches}
	for name, sum := range p.Hashes {
		if source.Files[name], err = os.ReadFile(filepath.Join(h.folder, sum)); err != nil || hash(source.Files[name]) != sum {
			return fmt.Errorf("its copy of %s is damaged", name)
		}
	}
	p.cluster, err = source.Reload(h.known)
	return err
}

func hashes(source config.Source) map[string]string {
	sums := map[string]string{}
	for name, data := range source.Files {
		sums[name] = hash(data)
	}
	return sums
}

// save takes effect at one rename. What a kill leaves before or after it is swept up by the next.
func (h *history) save() error {
	h.Revision++
	h.Generations = h.Generations[max(0, len(h.Generations)-kept):]
	wanted := map[string]bool{historyFile: true}
	for _, g := range h.Generations {
		for i := range g.Parts {
			if err := h.savePart(&g.Parts[i]); err != nil {
				return err
			}
			for _, sum := range g.Parts[i].Hashes {
				wanted[sum] = true
			}
		}
	}
	if err := h.lock.Sync(); err != nil {
		return err
	} else if err := stored.Write(filepath.Join(h.folder, historyFile), h); err != nil {
		return err
	} else if err := h.lock.Sync(); err != nil {
		return err
	}
	entries, _ := os.ReadDir(h.folder) // what stays does no harm
	for _, entry := range entries {
		if !wanted[entry.Name()] {
			_ = os.Remove(filepath.Join(h.folder, entry.Name()))
		}
	}
	return nil
}

func (h *history) savePart(p *part) error {
	if p.Hashes != nil {
		return nil
	}
	source := p.cluster.Source
	p.Hashes, p.Matches = hashes(source), source.Matches
	for name, sum := range p.Hashes {
		if _, err := os.Stat(filepath.Join(h.folder, sum)); err == nil {
			continue
		} else if err := renameio.WriteFile(filepath.Join(h.folder, sum), source.Files[name], 0o600, renameio.WithTempDir(h.folder)); err != nil {
			return err
		}
	}
	return nil
}
