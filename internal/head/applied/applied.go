// Package applied keeps the configurations that have been applied, each with a copy of
// every file that it names. What is served comes from here, so saving cluster.yaml
// changes nothing. Several processes may use a store at once, and may be killed at any moment.
package applied

import (
	"cmp"
	"fmt"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/nodeset"
)

// A Store is the applied configurations of one head.
type Store struct {
	Paths paths.Paths
	// Note, if set, hears when an edit has to wait for cluster.yaml, or is put back into it.
	Note func(string)

	rehearsal *rehearsal
}

func (s Store) note(notes []string) {
	for _, text := range notes {
		if s.Note != nil {
			s.Note(text)
		}
	}
}

// A generation is what one apply left, with the edits since.
type generation struct {
	// Parts has what all nodes get, and then what each trial's get instead.
	Parts []part
	Edits []batch `json:",omitempty"`
	// Seen is how many of Edits an apply has looked for in cluster.yaml.
	Seen int `json:",omitempty"`
}

// Current returns what is to be served. If nothing was ever applied, that is cluster.yaml as it is now.
func (s Store) Current() (*config.Cluster, error) {
	h, err := s.open(false)
	if err != nil {
		return nil, err
	}
	defer h.close()
	if h.current() == nil {
		return config.Load(s.Paths.Config)
	}
	return h.load(h.current())
}

// Pending returns cluster.yaml as it is now, or what is served if that has mistakes.
func (s Store) Pending(served *config.Cluster) *config.Cluster {
	c, _ := config.OnDisk(s.Paths.Config).Reload(served)
	return cmp.Or(c, served)
}

// Begin is Current for serve: if nothing was ever applied, it applies cluster.yaml.
func (s Store) Begin() (*config.Cluster, error) {
	h, err := s.open(true)
	if err != nil {
		return nil, err
	}
	defer h.close()
	if g := h.current(); g != nil {
		c, err := h.load(g)
		if len(g.Edits) > g.Seen {
			s.note(s.catchUp(g, 0, c))
		}
		return c, err
	}
	c, err := config.Load(s.Paths.Config)
	if err != nil {
		return nil, err
	}
	h.Generations = []*generation{{Parts: []part{{cluster: c}}}}
	return c, h.save()
}

// load returns a generation's parts as one cluster.
func (h *history) load(g *generation) (whole *config.Cluster, err error) {
	for i := range g.Parts {
		p := &g.Parts[i]
		if err := h.loadPart(p); err != nil {
			return nil, fmt.Errorf("the applied configuration cannot be read; remove %s, and apply starts afresh from cluster.yaml: %s", h.folder, firstLine(err))
		}
		if i == 0 {
			whole = p.cluster
		} else if whole, err = whole.Try(p.cluster, p.trial()); err != nil {
			return nil, err
		}
	}
	return whole, nil
}

func (g *generation) trial() (all nodeset.Set) {
	for _, p := range g.Parts {
		all = all.Union(p.trial())
	}
	return all
}
