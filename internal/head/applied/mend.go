package applied

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/nodeset"
)

// A mending brings into the user's files the edits that they lack.
type mending struct {
	before, after config.Source
	// cluster is what after loads as, or nil if the files have mistakes.
	cluster *config.Cluster
	notes   []string
}

// lacking returns the batches that never reached the files, or were saved over. Either
// leaves a file as it was before its last few batches. Any other difference is the user's wish.
func lacking(draft *config.Draft, batches []batch) (lacked []batch) {
	states := draft.States(editsFor(nil, batches))
	differing, from := map[string]map[string]bool{}, map[string]int{}
	for i, b := range slices.Backward(batches) {
		if differing[b.File] == nil {
			differing[b.File], from[b.File] = map[string]bool{}, len(batches)
		}
		for key, was := range b.Was {
			if delete(differing[b.File], key); states[key] != was {
				differing[b.File][key] = true
			}
		}
		if len(differing[b.File]) == 0 {
			from[b.File] = i
		}
	}
	for i, b := range batches {
		if i >= from[b.File] {
			lacked = append(lacked, b)
		}
	}
	return lacked
}

// mend works out what the files should be. The last fresh batches of g are new, and no news.
// likely is what the files may well load as.
func mend(source config.Source, g *generation, fresh int, likely *config.Cluster) (*mending, error) {
	draft, err := source.Draft()
	if err != nil {
		return nil, err
	}
	m := &mending{before: draft.Source, after: draft.Source}
	m.cluster, _ = m.after.Reload(likely) // files with mistakes can still take edits
	old := lacking(draft, g.Edits[g.Seen:len(g.Edits)-fresh])
	was := draft.States(editsFor(m.cluster, old))
	failed, cause := salvage(slices.Concat(old, g.Edits[len(g.Edits)-fresh:]), func(batches []batch) error {
		next, err := draft.Edit(editsFor(m.cluster, batches))
		if err != nil {
			return err
		}
		c, err := next.Reload(g.Parts[0].cluster)
		if err != nil && m.cluster != nil {
			return err
		}
		nextDraft, err := next.Draft()
		if err == nil {
			draft, m.after, m.cluster = nextDraft, next, c
		}
		return err
	})
	var restored []config.Edit
	news := draft.States(editsFor(nil, g.Edits[len(g.Edits)-fresh:]))
	for _, e := range editsFor(m.cluster, old) {
		for key, state := range draft.States([]config.Edit{e}) {
			if _, isNews := news[key]; state != was[key] && !isNews {
				restored = append(restored, e)
			}
		}
	}
	if restored != nil {
		m.notes = append(m.notes, fmt.Sprintf("%s lacked what huddle-head had recorded for %s, as when an editor saves an older copy; "+
			"that is put back. If you meant to take it out, do so again after the next apply", source.Main, subjects(restored)))
	}
	if failed != nil {
		m.notes = append(m.notes, unwritten(source.Main, failed, cause))
	}
	return m, nil
}

func subjects(edits []config.Edit) string {
	var b nodeset.Builder
	for _, e := range edits {
		b.Add(e.Path[min(1, len(e.Path)-1)])
	}
	return b.Set().String()
}

func firstLine(err error) string {
	first, _, _ := strings.Cut(err.Error(), "\n")
	return first
}

func unwritten(path string, batches []batch, cause error) string {
	return fmt.Sprintf("what is served for %s is not in %s, which cannot take it as it stands: %s", subjects(editsFor(nil, batches)), path, firstLine(cause))
}

// catchUp writes the edits that the files lack, and returns notes. What fails is tried again by the next edit or apply.
func (s Store) catchUp(g *generation, fresh int, likely *config.Cluster) []string {
	m, err := mend(config.OnDisk(s.Paths.Config), g, fresh, likely)
	if err == nil {
		err = m.write()
	}
	if err == nil {
		return m.notes
	} else if fresh == 0 {
		return nil
	}
	return []string{unwritten(s.Paths.Config, g.Edits[len(g.Edits)-fresh:], err) + "; the next apply adds it"}
}

func (m *mending) write() error {
	for name, before := range m.before.Files {
		if after := m.after.Files[name]; !bytes.Equal(before, after) {
			if err := replace(m.before.Path(name), before, after); err != nil {
				return err
			}
		}
	}
	return nil
}

// replace keeps a file's owner, mode and links to it. Editors take no lock, so it looks at the last moment.
func replace(path string, before, after []byte) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	next, err := renameio.NewPendingFile(path, renameio.WithTempDir(folder.Name()), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer next.Cleanup() //nolint:errcheck // it only removes what was not used
	if info, err := os.Stat(path); err == nil {
		owner := info.Sys().(*syscall.Stat_t)
		_ = next.Chown(int(owner.Uid), int(owner.Gid)) // only root may
	}
	if _, err := next.Write(after); err != nil {
		return err
	} else if err := next.Sync(); err != nil {
		return err
	} else if now, err := os.ReadFile(path); err != nil || !bytes.Equal(now, before) {
		return fmt.Errorf("%s %w", path, ErrSaved)
	} else if err := next.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return folder.Sync()
}
