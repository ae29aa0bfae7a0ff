package applied

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/nodeset"
)

// A Change leads from what is served to what will be. Old is nil for the first.
type Change struct {
	Old, New *config.Cluster
	// Notes are sentences that the user should read before saying yes.
	Notes []string
	// Trial is the nodes that New has from another configuration than the rest.
	Trial nodeset.Set

	store    Store
	revision int
	next     []*generation
	mended   *mending
	// seen has the user's files that must still be so at the commit.
	seen config.Source
}

// The reasons for which a commit is refused. ErrSaved follows a file's name.
var (
	ErrOvertaken = errors.New("something else was applied or discovered meanwhile, so this was not")
	ErrSaved     = errors.New("was saved by someone else meanwhile")
)

// Propose returns the change to cluster.yaml as it is now: for the nodes of trial alone, unless that is empty.
// Commit it even if it shows no difference, which costs no step of undo.
func (s Store) Propose(trial nodeset.Set) (*Change, error) {
	return s.propose(config.OnDisk(s.Paths.Config), trial)
}

func (s Store) propose(source config.Source, trial nodeset.Set) (*Change, error) {
	h, err := s.open(false)
	if err != nil {
		return nil, err
	}
	defer h.close()
	c := &Change{store: s, revision: h.Revision, next: h.Generations}
	wanted, err := source.Load()
	if err != nil {
		return nil, err
	}
	h.known = wanted
	now, next := h.current(), &generation{Parts: []part{{cluster: wanted}}}
	if now == nil {
		if trial.Len() > 0 {
			return nil, errors.New("nothing has been applied yet, so there is nothing for the other nodes to keep")
		}
		c.New, c.next = wanted, []*generation{next}
		return c, nil
	}
	if c.Old, err = h.load(now); err != nil {
		return nil, err
	}
	if len(now.Edits) > now.Seen {
		if c.mended, err = mend(wanted.Source, now, 0, wanted); err != nil {
			return nil, err
		}
		wanted, c.Notes = c.mended.cluster, c.mended.notes
		next.Parts[0].cluster, now.Seen = wanted, len(now.Edits)
	}
	if trial.Len() > 0 {
		if next.Parts, err = now.try(c.Old, wanted, trial); err != nil {
			return nil, err
		}
	}
	if c.New, err = h.load(next); err != nil {
		return nil, err
	}
	if !slices.EqualFunc(now.Parts, next.Parts, samePart) {
		c.next = append(c.next, next)
	}
	c.Trial = next.trial()
	c.noteForgotten()
	return c, nil
}

func samePart(a, b part) bool {
	return a.Trial == b.Trial && maps.EqualFunc(a.cluster.Source.Files, b.cluster.Source.Files, bytes.Equal)
}

// try returns the parts with one more trial. Nodes of earlier ones keep what they have.
func (g *generation) try(old, wanted *config.Cluster, trial nodeset.Set) ([]part, error) {
	for name := range trial.All() {
		if old.Node(name) == nil && wanted.Node(name) == nil {
			return nil, fmt.Errorf("there is no node %s to try it on", name)
		}
	}
	parts := []part{g.Parts[0]}
	for _, p := range g.Parts[1:] {
		if samePart(p, part{Trial: p.Trial, cluster: wanted}) {
			trial = trial.Union(p.trial())
		}
	}
	for _, p := range g.Parts[1:] {
		if p.Trial = p.trial().Difference(trial).String(); p.Trial != "" {
			parts = append(parts, p)
		}
	}
	if samePart(parts[0], part{cluster: wanted}) {
		return parts, nil
	}
	return append(parts, part{Trial: trial.String(), cluster: wanted}), nil
}

// ProposeUndo returns the change that takes back the last one. Edits made since are kept.
func (s Store) ProposeUndo() (*Change, error) {
	h, err := s.open(false)
	if err != nil {
		return nil, err
	}
	defer h.close()
	if len(h.Generations) < 2 {
		return nil, errors.New("there is nothing to undo")
	}
	c := &Change{store: s, revision: h.Revision, next: h.Generations[:len(h.Generations)-1]}
	now, before := h.current(), c.next[len(c.next)-1]
	if c.Old, err = h.load(now); err != nil {
		return nil, err
	} else if _, err = h.load(before); err != nil {
		return nil, err
	}
	if failed, _ := salvage(now.Edits, func(batches []batch) error { return h.replay(before, batches) }); failed != nil {
		c.Notes = append(c.Notes, "the edits since for "+subjects(editsFor(nil, failed))+" do not fit the older configuration, and go too")
	}
	before.Edits, before.Seen = slices.Concat(before.Edits, now.Edits), len(before.Edits)+now.Seen
	c.New, err = h.load(before)
	if err != nil {
		return nil, err
	}
	c.Trial = before.trial()
	c.Notes = append(c.Notes, s.fileIsLeft())
	c.noteForgotten()
	return c, nil
}

func (s Store) fileIsLeft() string {
	return "undo leaves " + s.Paths.Config + " as it is, so the next apply makes the change again unless you edit it"
}

// noteForgotten names machines that will no longer be answered.
func (c *Change) noteForgotten() {
	var forgotten nodeset.Builder
	for _, n := range c.Old.Nodes {
		if next := c.New.Node(n.Name); next != nil && n.MAC != next.MAC && next.MAC == (config.MAC{}) {
			forgotten.Add(n.Name)
		}
	}
	if set := forgotten.Set(); set.Len() > 0 {
		c.Notes = append(c.Notes, fmt.Sprintf("this forgets the MAC of %s, which then cannot boot until it is discovered again", set))
	}
}

// Check says why Commit would refuse now.
func (c *Change) Check() error {
	h, err := c.store.open(false)
	if err != nil {
		return err
	}
	defer h.close()
	return c.check(h)
}

func (c *Change) check(h *history) error {
	if h.Revision != c.revision {
		return fmt.Errorf("%w; run apply again", ErrOvertaken)
	}
	for name, seen := range c.seen.Files {
		if now, err := os.ReadFile(c.seen.Path(name)); err != nil || !bytes.Equal(now, seen) {
			return fmt.Errorf("%s %w", c.seen.Path(name), ErrSaved)
		}
	}
	return nil
}

// Commit stores exactly what was proposed, or fails if something else was applied meanwhile.
func (c *Change) Commit() error {
	h, err := c.store.open(true)
	if err != nil {
		return err
	}
	defer h.close()
	if err := c.check(h); err != nil {
		return err
	}
	if c.mended != nil {
		if err := c.mended.write(); err != nil {
			return err
		}
	}
	h.Generations = c.next
	return h.save()
}
