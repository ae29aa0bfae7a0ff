package gauge

import (
	"fmt"
	"slices"

	"github.com/huddle-hpc/huddle/nodeset"
)

// A Table is part of a run, written out for people.
type Table struct {
	Title   string   `json:"title"`
	Columns []string `json:"columns"`
	Rows    [][]Cell `json:"rows"`
}

// A Cell has a Change if the run was compared.
type Cell struct {
	Text   string `json:"text"`
	Change string `json:"change,omitempty"`
}

func figure(value, before float64, unit string) Cell {
	return Cell{Quantity(value, unit), Change(before, value)}
}

// Tables returns all that a run with figures has.
func (r *Run) Tables() []Table {
	if r.Linpack != nil {
		return []Table{r.LinpackTable()}
	} else if r.Sweep != nil {
		return []Table{r.NodeTable(), r.SweepTable()}
	}
	return []Table{r.NodeTable()}
}

// NodeTable has each node's figures and verdict, and then the medians.
func (r *Run) NodeTable() Table {
	const medians = "(median)"
	nodes, before := r.Nodes, r.Before()
	if len(nodes) > 1 && len(r.Medians) > 0 {
		nodes = append(slices.Clone(nodes), Node{Name: medians, Values: r.Medians})
	}
	if r.Earlier != nil {
		before[medians] = r.Earlier.Medians
	}
	t, metrics := Table{Title: "Nodes", Columns: []string{"node"}}, r.Kind.Metrics()
	for _, m := range metrics {
		t.Columns = append(t.Columns, m.Title)
	}
	t.Columns = append(t.Columns, "verdict")
	for _, n := range nodes {
		row := []Cell{{Text: n.Name}}
		for _, m := range metrics {
			cell := Cell{Text: "-"}
			if value, measured := n.Values[m.Key]; measured {
				cell = figure(value, before[n.Name][m.Key], m.Unit)
			}
			row = append(row, cell)
		}
		t.Rows = append(t.Rows, append(row, Cell{Text: string(n.Verdict)}))
	}
	return t
}

// SweepTable is for a run that has a Sweep.
func (r *Run) SweepTable() Table {
	before := map[int]float64{}
	if r.Earlier != nil && r.Earlier.Sweep != nil {
		for _, p := range r.Earlier.Sweep.Points {
			before[p.Bytes] = p.Seconds
		}
	}
	t := Table{Title: fmt.Sprintf("Messages between %s and %s", r.Sweep.Between[0], r.Sweep.Between[1]), Columns: []string{"size", "one way", "bandwidth"}}
	for _, p := range r.Sweep.Points {
		t.Rows = append(t.Rows, []Cell{figure(float64(p.Bytes), 0, "B"), figure(p.Seconds, before[p.Bytes], "s"), figure(float64(8*p.Bytes)/p.Seconds, 0, "bit/s")})
	}
	return t
}

// LinpackTable is for a run that has a Linpack.
func (r *Run) LinpackTable() Table {
	l, before, verdict := r.Linpack, 0.0, "FAILED"
	if r.Earlier != nil && r.Earlier.Linpack != nil {
		before = r.Earlier.Linpack.Flops
	}
	if l.Passed {
		verdict = "passed"
	}
	var used []string
	for _, n := range r.Nodes {
		if n.Verdict != Unmeasured {
			used = append(used, n.Name)
		}
	}
	return Table{"Linpack", []string{"what", "value"}, [][]Cell{
		{{Text: "nodes"}, {Text: nodeset.Of(used...).String()}},
		{{Text: "problem"}, {Text: fmt.Sprint(l.Problem)}},
		{{Text: "time"}, {Text: fmt.Sprintf("%.2f s", l.Seconds)}},
		{{Text: "rate"}, figure(l.Flops, before, "flop/s")},
		{{Text: "residual"}, {Text: l.Residual + ", " + verdict}},
	}}
}
