package applied

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/nodeset"
)

// Written returns the YAML files as they are, and as Commit leaves them. It is for the changes of this file.
func (c *Change) Written() (before, after config.Source) { return c.mended.before, c.mended.after }

// writes has Commit write the files, unless any of them has been saved by then.
func (c *Change) writes(before, after config.Source) {
	c.seen, c.mended = before, &mending{before: before, after: after}
}

type rehearsal struct{ change *Change }

func (r *rehearsal) edit(s Store, decide func(*config.Cluster) ([]config.Edit, error)) (_ *config.Cluster, err error) {
	if r.change, err = s.proposeEdit(decide, false); err != nil {
		return nil, err
	}
	return r.change.New, nil
}

// Rehearse runs work that makes one Edit of the store that it is given, and returns that
// edit as a change which is yet to be committed. What the work notes is among its Notes.
func (s Store) Rehearse(work func(Store) error) (*Change, error) {
	var notes []string
	stage := Store{Paths: s.Paths, Note: func(text string) { notes = append(notes, text) }, rehearsal: &rehearsal{}}
	if err := work(stage); err != nil {
		return nil, err
	}
	c := stage.rehearsal.change
	c.Notes = append(c.Notes, notes...)
	return c, nil
}

// ProposeStep returns the change that makes some edits in cluster.yaml and in what is served,
// and applies nothing else. Unlike an Edit, it is a step that undo takes back.
func (s Store) ProposeStep(decide func(*config.Cluster) ([]config.Edit, error)) (*Change, error) {
	return s.proposeEdit(decide, true)
}

func (s Store) proposeEdit(decide func(*config.Cluster) ([]config.Edit, error), isStep bool) (*Change, error) {
	h, err := s.open(false)
	if err != nil {
		return nil, err
	}
	defer h.close()
	g := h.current()
	if g == nil {
		return nil, errors.New("nothing has been applied yet")
	}
	c := &Change{store: s, revision: h.Revision, next: h.Generations}
	if c.Old, err = h.load(g); err != nil {
		return nil, err
	}
	edits, err := decide(c.Old)
	if err != nil {
		return nil, err
	}
	served, err := c.Old.Source.Draft()
	if err != nil {
		return nil, err
	}
	next, batches := &generation{Parts: g.Parts}, record(served, c.Old, edits)
	if err := h.replay(next, batches); err != nil {
		return nil, err
	} else if batches, err = c.editFiles(g, served, edits, isStep); err != nil {
		return nil, err
	} else if c.New, err = h.load(next); err != nil {
		return nil, err
	}
	if c.Trial = next.trial(); !isStep {
		g.Parts = next.Parts
		g.remember(batches)
	} else if g.Seen = len(g.Edits); !slices.EqualFunc(g.Parts, next.Parts, samePart) {
		c.next = append(c.next, next)
	}
	return c, nil
}

// editFiles works out the user's files with the edits, and refuses to write over what is not applied yet.
func (c *Change) editFiles(g *generation, served *config.Draft, edits []config.Edit, isStep bool) ([]batch, error) {
	main := c.store.Paths.Config
	m, err := mend(config.OnDisk(main), g, 0, c.Old)
	if err != nil {
		return nil, fmt.Errorf("%s cannot take the change until it is mended: %w", main, err)
	}
	draft, err := m.after.Draft()
	if err != nil {
		return nil, err
	}
	for _, e := range edits {
		if path := clash(e, draft, served, isStep); path != nil {
			return nil, fmt.Errorf("%s has an edit of %s that is not applied: apply that first, or take it out", main, strings.Join(path, "."))
		}
	}
	after, err := draft.Edit(edits)
	if err != nil {
		return nil, err
	} else if _, err := after.Load(); err != nil && m.cluster != nil {
		return nil, fmt.Errorf("the change does not fit the edits in %s that are not applied: %w", main, err)
	}
	if c.Notes = m.notes; m.cluster == nil || !samePart(part{cluster: m.cluster}, part{cluster: c.Old}) {
		c.Notes = append(c.Notes, main+" has other edits that are not applied; they stay in the file, and are not applied now")
	}
	c.writes(m.before, after)
	return record(draft, c.Old, edits), nil
}

// clash returns the keys under which an edit would overwrite or mix with one that is waiting in the files.
// Only a step sets a list as a whole.
func clash(e config.Edit, files, served *config.Draft, isStep bool) []string {
	subject := e.Path[:min(2, len(e.Path))]
	if e.Path[0] != "nodes" && (files.Words(subject...) == nil) != (served.Words(subject...) == nil) { // a node needs no entry of its own
		return subject
	}
	waiting, isList := files.Words(e.Path...), len(e.Add)+len(e.Remove) > 0
	if !slices.Equal(waiting, served.Words(e.Path...)) && (isList && isStep || !isList && !slices.Equal(waiting, strings.Fields(e.Set))) {
		return e.Path
	}
	return nil
}

// ProposeText is Propose for the files of seen, as Documents read them, with a new text for one. Commit saves that too.
func (s Store) ProposeText(seen config.Source, name string, text []byte) (*Change, error) {
	c, err := s.propose(seen.With(name, text), nodeset.Set{})
	if err != nil {
		return nil, err
	}
	after := seen.With(name, text)
	for name := range seen.Files {
		if mended, isUsed := c.New.Source.Files[name]; isUsed {
			after.Files[name] = mended
		}
	}
	for name, text := range c.New.Source.Files { // one that is newly included may have been mended too
		if c.mended != nil && seen.Files[name] == nil && c.mended.before.Files[name] != nil {
			seen, after.Files[name] = seen.With(name, c.mended.before.Files[name]), text
		}
	}
	c.writes(seen, after)
	return c, nil
}

// ProposeRevert is ProposeUndo that takes the change out of the YAML files too, unless they have been edited since.
func (s Store) ProposeRevert() (*Change, error) {
	c, err := s.ProposeUndo()
	if err != nil {
		return nil, err
	}
	seen, err := config.OnDisk(s.Paths.Config).Documents()
	if err != nil {
		return nil, err
	}
	after := seen
	for name, text := range seen.Files {
		if !bytes.Equal(text, c.Old.Source.Files[name]) {
			c.writes(seen, seen)
			return c, nil
		} else if earlier, isUsed := c.New.Source.Files[name]; isUsed {
			after = after.With(name, earlier)
		}
	}
	c.writes(seen, after)
	c.Notes = slices.DeleteFunc(c.Notes, func(note string) bool { return note == s.fileIsLeft() })
	if left, err := after.Load(); err != nil || !samePart(part{cluster: left}, part{cluster: c.New}) {
		c.Notes = append(c.Notes, "other files that "+s.Paths.Config+" names stay as they are, so the next apply takes them up again")
	}
	return c, nil
}
