package packages

import (
	"slices"

	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/paths"
)

// A Level says that one boot of a node was brought level with a later version of its image.
type Level struct {
	// Boot is the board's Key.
	Boot    string `json:"boot"`
	Version int    `json:"version"`
}

// Levels are those of one image's nodes, by name.
type Levels map[string]Level

// ReadLevels takes no lock. What cannot be read only makes a node seem to need a reboot.
func ReadLevels(p paths.Paths, image string) Levels {
	s, _ := readShelf(shelfFolder(p, image))
	return s.Levels
}

// Version returns the one that a node runs in effect.
func (l Levels) Version(node string, r board.Record) int {
	if level, found := l[node]; found && level.Boot == r.Key {
		return level.Version
	}
	return r.Version
}

// extend notes that a version was made from another by a change of packages alone.
func (s *shelf) extend(from, to int) {
	if !slices.Contains(s.Kin, from) {
		s.Kin = []int{from}
	}
	s.Kin = append(s.Kin, to)
}

// noteLevels finds the nodes to which a reboot would bring nothing. records are from before the visit.
func (e *Edited) noteLevels(v *visit, records map[string]board.Record) error {
	for _, n := range v.nodes {
		r := records[n.Node]
		kin := slices.Contains(e.shelf.Kin, r.Version) && slices.Contains(e.shelf.Kin, e.Version.Number)
		if kin && !n.Reboot && slices.Equal(n.Installed, e.installed) {
			e.shelf.Levels[n.Node] = Level{r.Key, e.Version.Number}
		}
	}
	return e.shelf.save()
}
