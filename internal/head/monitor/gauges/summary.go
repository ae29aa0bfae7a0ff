package gauges

import (
	"math"
	"slices"
)

// Index returns a name's place in Names, or -1.
func Index(name string) int {
	return slices.IndexFunc(Names, func(k Kind) bool { return k.Name == name })
}

// Summarize gives a node one value for each of Names: the sum of a gauge's items if they
// are bytes a second, and else the highest. It is NaN for a gauge that the node lacks.
func Summarize(s Set) []float64 {
	values, at := slices.Repeat([]float64{math.NaN()}, len(Names)), 0
	for i, value := range s.values {
		g := &s.layout[i]
		for tries := 0; Names[at].Name != g.Name && tries < len(Names); tries++ { // mostly it is the next
			at = (at + 1) % len(Names)
		}
		switch kind := Names[at]; {
		case kind.Name != g.Name, math.IsNaN(value):
		case math.IsNaN(values[at]):
			values[at] = value
		case kind.Unit == ByteRate:
			values[at] += value
		default:
			values[at] = max(values[at], value)
		}
	}
	return values
}
