package history

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

// MostPoints is the most that a series can be asked for.
const MostPoints = 2000

// A Query asks for series of a node, or of Cluster.
type Query struct {
	Node string
	// Names picks the gauges. None means all.
	Names    []string
	From, To time.Time
	// Points is the most that each series may have.
	Points int
}

// A Series has a point for each step, from the one that holds From to the one that holds To.
type Series struct {
	Node  string    `json:"node,omitempty"`
	Name  string    `json:"gauge"`
	Item  string    `json:"item,omitempty"`
	Start time.Time `json:"start"`
	// Step is in seconds.
	Step int64 `json:"step"`
	// Points has nil for a step with no sample.
	Points []*Point `json:"points"`
}

// A Point is good to three digits.
type Point struct {
	Mean float64 `json:"mean"`
	Max  float64 `json:"max"`
}

// A grid divides a range into the steps of an answer.
type grid struct {
	tier        int
	start, step int64
	points      int
}

// gridFor takes the finest tier that goes back far enough. Steps begin at multiples of
// their length, so that a chart keeps its shape as time goes by.
func gridFor(now time.Time, q Query) grid {
	var g grid
	for g.tier < coarsest && now.Sub(q.From) > tiers[g.tier].span+spareRows/2*tiers[g.tier].step {
		g.tier++
	}
	from, to, least := max(q.From.Unix(), 0), max(q.To.Unix(), 0), int64(tiers[g.tier].step/time.Second)
	for g.step = least * max((to-from)/least/int64(q.Points), 1); to/g.step-from/g.step >= int64(q.Points); {
		g.step += least * (1 + g.step/least/1000) // by ones, a range of ages would take for ever
	}
	g.start, g.points = from/g.step*g.step, int(to/g.step-from/g.step)+1
	return g
}

func (g grid) holds(m mark) bool {
	return m.number > 0 && m.stamp >= g.start && (m.stamp-g.start)/g.step < int64(g.points)
}

// Query returns the series that have a value in the range, by name and item.
func (s *Store) Query(now time.Time, q Query) (all []Series, _ error) {
	if q.Points < 2 || q.Points > MostPoints {
		return nil, fmt.Errorf("a series has from 2 to %d points", MostPoints)
	} else if q.To.Before(q.From) {
		return nil, errors.New("the range ends before it begins")
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.closed {
		return nil, errClosed
	}
	bySheet, g := map[*sheet][]*column{}, gridFor(now, q)
	for _, c := range s.nodes[q.Node] {
		if len(q.Names) == 0 || slices.Contains(q.Names, c.Name.String()) {
			bySheet[c.sheet] = append(bySheet[c.sheet], c)
		}
	}
	for sheet, columns := range bySheet {
		tallies, err := s.gather(sheet, columns, g)
		if err != nil {
			return nil, err
		}
		for i, c := range columns {
			if slices.ContainsFunc(tallies[i], func(t tally) bool { return t.count > 0 }) {
				all = append(all, Series{q.Node, c.Name.String(), c.Item.String(), time.Unix(g.start, 0), g.step, pointsOf(tallies[i])})
			}
		}
	}
	slices.SortFunc(all, func(a, b Series) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Item, b.Item)) })
	return all, nil
}

// gather returns each column's tally for each point.
func (s *Store) gather(sheet *sheet, columns []*column, g grid) ([][]tally, error) {
	r, tallies := &s.rings[g.tier], make([][]tally, len(columns))
	for i := range tallies {
		tallies[i] = make([]tally, g.points)
	}
	add := func(m mark, of func(*column) tally) {
		for i, c := range columns {
			tallies[i][(m.stamp-g.start)/g.step].add(of(c))
		}
	}
	if m := r.marks[r.open]; g.holds(m) {
		add(m, func(c *column) tally { return sheet.open[g.tier][c.index] })
	}
	for first, end := 0, 0; first < len(r.marks); first = end + 1 {
		for end = first; end < len(r.marks) && end != r.open && g.holds(r.marks[end]); {
			end++
		}
		if err := sheet.readRows(r.first+first, end-first, func(i int, found row) {
			if found.mark() == r.marks[first+i] { // or else writing it failed
				add(found.mark(), found.tally)
			}
		}); err != nil {
			return nil, err
		}
	}
	return tallies, nil
}

func pointsOf(tallies []tally) []*Point {
	points, room := make([]*Point, len(tallies)), make([]Point, len(tallies))
	for i, t := range tallies {
		if t.count > 0 {
			most := float64(t.max)
			room[i] = Point{threeDigits(min(t.sum/float64(t.count), most)), threeDigits(most)}
			points[i] = &room[i]
		}
	}
	return points
}

func threeDigits(value float64) float64 {
	if value == 0 {
		return 0
	}
	shift := 2 - int(math.Floor(math.Log10(math.Abs(value))))
	if shift < 0 {
		return math.Round(value/math.Pow10(-shift)) * math.Pow10(-shift)
	}
	return math.Round(value*math.Pow10(shift)) / math.Pow10(shift)
}
