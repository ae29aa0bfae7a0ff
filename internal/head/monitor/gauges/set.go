package gauges

import (
	"encoding/json"
	"math"
	"slices"
)

// A Set is a node's gauges at one moment. It never changes. It holds only their
// values, and shares the rest with other moments and with nodes that are alike.
type Set struct {
	layout []Gauge
	values []float64
}

// NewSet gives each gauge of a layout its value. It leaves out those for which that is NaN.
func NewSet(layout []Gauge, values []float64) Set { return Set{layout, values} }

// SetOf makes a set that shares nothing.
func SetOf(all ...Gauge) Set {
	s := Set{all, make([]float64, len(all))}
	for i, g := range all {
		s.values[i] = g.Value
	}
	return s
}

// Append adds the gauges of some names to a list, or with none named all.
func (s Set) Append(to []Gauge, names ...string) []Gauge {
	for i, value := range s.values {
		if g := &s.layout[i]; !math.IsNaN(value) && (len(names) == 0 || slices.Contains(names, g.Name)) {
			to = append(to, Gauge{g.Name, g.Item, value, g.Shared})
		}
	}
	return to
}

// MarshalJSON writes a list.
func (s Set) MarshalJSON() ([]byte, error) { return json.Marshal(s.Append([]Gauge{})) }

// UnmarshalJSON reads one.
func (s *Set) UnmarshalJSON(text []byte) error {
	var all []Gauge
	err := json.Unmarshal(text, &all)
	*s = SetOf(all...)
	return err
}
