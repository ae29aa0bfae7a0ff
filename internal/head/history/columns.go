package history

import (
	"math"
	"slices"
	"unique"

	"github.com/huddle-hpc/huddle/internal/head/monitor/gauges"
)

const (
	// mostItems is how many a gauge can have on a node. A new one then takes the place of
	// the one that has been absent longest, or else is not kept.
	mostItems = 32
	// largest keeps a sum of values within a float32.
	largest = 1e30
)

// A word is a text of which there is one copy, however many columns have it.
type word struct{ handle unique.Handle[string] }

func wordOf(text string) word {
	if text == "" {
		return word{}
	}
	return word{unique.Make(text)}
}

func (w word) String() string {
	if w == (word{}) {
		return ""
	}
	return w.handle.Value()
}

func (w word) MarshalText() ([]byte, error) { return []byte(w.String()), nil }

func (w *word) UnmarshalText(text []byte) error {
	*w = wordOf(string(text))
	return nil
}

// A column is one series, or is spare and has no Name.
type column struct {
	Node, Name, Item word `json:",omitzero"`
	// Epoch is the sheet's when the series got the column.
	Epoch uint32 `json:",omitempty"`
	// Idle counts the coarsest rows since it last had a value.
	Idle int32 `json:",omitempty"`

	sheet *sheet
	index int
}

func (c *column) hasOpenValue() bool { return c.sheet.open[coarsest][c.index].count > 0 }

func (s *Store) add(sheet *sheet) {
	s.sheets = append(s.sheets, sheet)
	for i := range sheet.Columns {
		c := &sheet.Columns[i]
		if c.sheet, c.index = sheet, i; c.Name == (word{}) {
			s.spare = append(s.spare, c)
		} else {
			s.nodes[c.Node.String()] = append(s.nodes[c.Node.String()], c)
		}
	}
}

// take adds a node's values to the open rows. It keeps the node's columns in the order of
// its gauges, so that each is usually the first that is tried.
func (s *Store) take(node string, all []gauges.Gauge) {
	columns, next := s.nodes[node], 0
	var unknown []gauges.Gauge
	for _, g := range all {
		if next >= mostItems && columns[next-mostItems].Name.String() == g.Name && columns[next-mostItems].Name == columns[next-1].Name {
			continue // its name has all the items that it can
		}
		at := slices.IndexFunc(columns[next:], func(c *column) bool { return c.Name.String() == g.Name && c.Item.String() == g.Item })
		if at < 0 {
			unknown = append(unknown, g)
			continue
		}
		columns[next], columns[next+at] = columns[next+at], columns[next]
		columns[next].note(g.Value)
		next++
	}
	for _, g := range unknown {
		if c := s.assign(node, g); c != nil {
			c.note(g.Value)
		}
	}
}

func (c *column) note(value float64) {
	if math.Abs(value) <= largest {
		for t := range tiers {
			c.sheet.open[t][c.index].add(tally{value, float32(value), 1})
		}
	}
}

// assign returns nil if the node has no room.
func (s *Store) assign(node string, g gauges.Gauge) (c *column) {
	items := 0
	for _, other := range s.nodes[node] {
		if other.Name.String() != g.Name {
			continue
		}
		// Only a long absence counts, since a reboot takes the rates away for a moment.
		if items++; other.Idle > 0 && !other.hasOpenValue() && (c == nil || other.Idle > c.Idle) {
			c = other
		}
	}
	if items < mostItems {
		if len(s.spare) == 0 {
			s.add(s.newSheet())
		}
		c, s.spare = s.spare[0], s.spare[1:]
		s.nodes[node] = append(s.nodes[node], c)
	} else if c == nil {
		return nil
	}
	c.sheet.Epoch++
	c.Node, c.Name, c.Item, c.Epoch, c.Idle, c.sheet.unsaved = wordOf(node), wordOf(g.Name), wordOf(g.Item), c.sheet.Epoch, 0, true
	for t := range tiers {
		c.sheet.open[t][c.index] = tally{}
	}
	return c
}

// age runs as the coarsest row is finished. It frees the columns that no ring has a value of.
func (s *Store) age() {
	for node, columns := range s.nodes {
		s.nodes[node] = slices.DeleteFunc(columns, func(c *column) bool {
			idle := c.Idle + 1
			if c.hasOpenValue() {
				idle = 0
			}
			c.Idle, c.sheet.unsaved = idle, c.sheet.unsaved || idle != c.Idle
			if int(idle) <= len(s.rings[coarsest].marks) {
				return false
			}
			*c = column{sheet: c.sheet, index: c.index}
			s.spare = append(s.spare, c)
			return true
		})
		if len(s.nodes[node]) == 0 {
			delete(s.nodes, node)
		}
	}
}
