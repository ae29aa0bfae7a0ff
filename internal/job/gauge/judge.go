package gauge

import (
	"fmt"
	"maps"
	"slices"

	"github.com/huddle-hpc/huddle/nodeset"
)

// median is the upper one of an even number, so that a slow half stands out. It leaves
// out zeros, which are no measurements.
func median(values []float64) float64 {
	values = slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return v == 0 })
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// Below says whether a figure falls short of another by more than the tolerance.
func (r *Run) Below(value, reference float64) bool {
	return value < reference*float64(100-r.Tolerance)/100
}

func (n Node) comparable() bool { return len(n.Values) > 0 && !n.InRAM }

func (r *Run) takeMedians() (nodes int) {
	columns := map[string][]float64{}
	for _, n := range r.Nodes {
		if n.comparable() {
			nodes++
			for key, value := range n.Values {
				columns[key] = append(columns[key], value)
			}
		}
	}
	r.Medians = map[string]float64{}
	for key, column := range columns {
		r.Medians[key] = median(column)
	}
	return nodes
}

// judgeEach is for figures that each node reached by itself.
func (r *Run) judgeEach() {
	measured := r.takeMedians()
	for i := range r.Nodes {
		n := &r.Nodes[i]
		if len(n.Values) > 0 {
			n.Verdict = Unjudged
		}
		if !n.comparable() || measured < 2 {
			continue
		}
		n.Verdict = OK
		for _, m := range r.Kind.Metrics() {
			switch value, usual := n.Values[m.Key], r.Medians[m.Key]; {
			case !m.Judged:
			case r.Below(value, usual):
				n.Verdict = Slow
				r.find("%s is slow: %s", n.Name, m.against(value, usual, "the median"))
			case r.Below(usual, value) && n.Verdict == OK:
				n.Verdict = Fast
			}
		}
	}
	if measured == 1 {
		r.note("one node has no other to be compared with")
	}
}

func (m Metric) against(value, reference float64, what string) string {
	return fmt.Sprintf("%s %s, %.0f%% of %s %s", m.Title, Quantity(value, m.Unit), 100*value/reference, what, Quantity(reference, m.Unit))
}

func (r *Run) find(format string, args ...any) {
	r.Findings = append(r.Findings, fmt.Sprintf(format, args...))
}

func (r *Run) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// folded writes each text once, after the set of the nodes that it holds for.
func folded(nodesOf map[string][]string) (lines []string) {
	for _, text := range slices.Sorted(maps.Keys(nodesOf)) {
		lines = append(lines, fmt.Sprintf("%s: %s", nodeset.Of(nodesOf[text]...), text))
	}
	return lines
}
