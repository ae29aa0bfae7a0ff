package applied

import (
	"cmp"
	"slices"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/nodeset"
)

// mostBatches bounds a generation's record of edits. Undo keeps only those on record.
const mostBatches = 10_000

// A batch is the edits that one call made in one file. It is stored before the file is
// written, so that it can be made again if the file turns out to lack it.
type batch struct {
	File  string
	Edits []edit
	// Was is what the file said before.
	Was map[string]string
}

type edit struct {
	config.Edit
	// Makes says that its node or image was new.
	Makes bool `json:",omitempty"`
}

// editsFor leaves out edits that would bring back a node or image that c does without.
func editsFor(c *config.Cluster, batches []batch) (edits []config.Edit) {
	made := map[[2]string]bool{}
	for _, b := range batches {
		for _, e := range b.Edits {
			var subject [2]string
			copy(subject[:], e.Path)
			if made[subject] = made[subject] || e.Makes; made[subject] || c == nil || c.Has(e.Edit) {
				edits = append(edits, e.Edit)
			}
		}
	}
	return edits
}

// Edit makes the same edits in cluster.yaml and in what is served, and applies nothing
// else. decide runs under the store's lock. The caller then has serve reload. If
// cluster.yaml is too broken to take the edits, it gets them once it is mended.
func (s Store) Edit(decide func(*config.Cluster) ([]config.Edit, error)) (*config.Cluster, error) {
	if s.rehearsal != nil {
		return s.rehearsal.edit(s, decide)
	}
	h, err := s.open(true)
	if err != nil {
		return nil, err
	}
	defer h.close()
	g := h.current()
	if g == nil {
		return s.editUnapplied(decide)
	}
	served, err := h.load(g)
	if err != nil {
		return nil, err
	}
	edits, err := decide(served)
	if err != nil || len(edits) == 0 {
		return served, err
	}
	draft, err := config.OnDisk(s.Paths.Config).Draft()
	if err != nil {
		if draft, err = served.Source.Draft(); err != nil {
			return nil, err
		}
	}
	batches := record(draft, served, edits)
	if err := h.replay(g, batches); err != nil {
		return nil, err
	}
	g.remember(batches)
	if err := h.save(); err != nil {
		return nil, err
	}
	s.note(s.catchUp(g, len(batches), served))
	return h.load(g)
}

func (g *generation) remember(batches []batch) {
	dropped := max(0, len(g.Edits)-mostBatches)
	g.Edits, g.Seen = append(g.Edits[dropped:], batches...), max(0, g.Seen-dropped)
}

// editUnapplied changes only the file, so that serve's first start still takes the file as it is then.
func (s Store) editUnapplied(decide func(*config.Cluster) ([]config.Edit, error)) (*config.Cluster, error) {
	old, err := config.Load(s.Paths.Config)
	if err != nil {
		return nil, err
	}
	edits, err := decide(old)
	if err != nil {
		return nil, err
	}
	c, err := edited(old, edits)
	if err != nil {
		return nil, err
	}
	return c, (&mending{before: old.Source, after: c.Source}).write()
}

func edited(c *config.Cluster, edits []config.Edit) (*config.Cluster, error) {
	if len(edits) == 0 {
		return c, nil
	}
	draft, err := c.Source.Draft()
	if err != nil {
		return nil, err
	}
	source, err := draft.Edit(edits)
	if err != nil {
		return nil, err
	}
	return source.Load()
}

func record(draft *config.Draft, served *config.Cluster, edits []config.Edit) (batches []batch) {
	places := map[string]int{}
	for _, e := range edits {
		file := draft.Where(e)
		at, known := places[file]
		if !known {
			at, batches = len(batches), append(batches, batch{File: file})
			places[file] = at
		}
		batches[at].Edits = append(batches[at].Edits, edit{e, !served.Has(e)})
	}
	for i := range batches {
		batches[i].Was = draft.States(editsFor(nil, batches[i:i+1]))
	}
	return batches
}

// replay makes edits in every part of a loaded generation, or in none.
func (h *history) replay(g *generation, batches []batch) error {
	next := &generation{}
	for _, p := range g.Parts {
		c, err := edited(p.cluster, editsFor(p.cluster, batches))
		if err != nil {
			return err
		}
		next.Parts = append(next.Parts, part{Trial: p.Trial, cluster: c})
	}
	_, err := h.load(next)
	if err == nil {
		g.Parts = next.Parts
	}
	return err
}

// salvage does as many batches as can be done, in few tries, and returns the others with the first one's cause.
func salvage(batches []batch, do func([]batch) error) (failed []batch, cause error) {
	if len(batches) == 0 {
		return nil, nil
	} else if cause = do(batches); cause == nil {
		return nil, nil
	} else if len(batches) == 1 {
		return batches, cause
	}
	first, cause := salvage(batches[:len(batches)/2], do)
	second, later := salvage(batches[len(batches)/2:], do)
	return slices.Concat(first, second), cmp.Or(cause, later)
}

// Assign gives each machine, in order, the next node of among that has no MAC, in one edit.
// Among all nodes that are booted, if among is empty. It returns the names, which are fewer if
// nodes ran out. A machine that is known, by any of its cards, keeps its name. What cluster.yaml has
// waiting is respected: a node that it gives a MAC is kept for that machine.
func (s Store) Assign(machines []config.MAC, among nodeset.Set) (names []string, err error) {
	_, err = s.Edit(func(served *config.Cluster) (edits []config.Edit, _ error) {
		pending := s.Pending(served)
		vacant := func(n *config.Node) bool {
			return n != nil && n.MAC == config.MAC{} && n.Image != "" && (among.Len() == 0 || among.Contains(n.Name))
		}
		var free []string
		for _, n := range served.Nodes {
			if next := pending.Node(n.Name); vacant(n) && (next == nil || next.MAC == config.MAC{}) {
				free = append(free, n.Name)
			}
		}
		given := map[config.MAC]string{}
		for _, n := range served.Nodes {
			for _, card := range n.Interfaces {
				given[card.MAC] = n.Name
			}
		}
		for _, mac := range machines {
			if n := served.ByMAC(mac); n != nil {
				given[mac] = n.Name
			} else if given[mac] == "" {
				if n = pending.ByMAC(mac); n != nil && vacant(served.Node(n.Name)) {
					given[mac] = n.Name
				} else if len(free) > 0 {
					given[mac], free = free[0], free[1:]
				} else {
					break
				}
				edits = append(edits, config.SetMAC(given[mac], mac))
			}
			names = append(names, given[mac])
		}
		return edits, nil
	})
	if err != nil {
		return nil, err
	}
	return names, nil
}
