package metrics

// The most that a Reading holds. A node leaves out the rest, and the root refuses it.
const (
	MaxSeries   = 16384
	maxLabels   = 4
	maxText     = 512 // bytes of a name, a label's value or a trouble
	maxTroubles = 64
)

// A Label tells the series of one name apart.
type Label struct{ Name, Value string }

// A Series is one measured thing. docs/metrics.md lists them.
type Series struct {
	Name    string
	Labels  []Label // in the order of their names
	Counter bool    // it only grows, until a reboot or a driver's reload
}

// Label returns a label's value, or "".
func (s Series) Label(name string) string {
	for _, label := range s.Labels {
		if label.Name == name {
			return label.Value
		}
	}
	return ""
}

// A Reading is all that a node measures, at one moment. What could not be measured
// has no series.
type Reading struct {
	Boot   string  // changes when the counters start again
	Uptime float64 // seconds; the only clock to take rates by
	// Series is the same slice for as long as it is unchanged, and at the root also
	// for all nodes that have the same series.
	Series   []Series
	Values   []float64 // one for each series
	Troubles []string  // what could not be measured, and why
}

// Same tells whether two readings' Series are one slice.
func Same(a, b []Series) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }
