package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/job/gauge"
	"github.com/huddle-hpc/huddle/nodeset"
)

// ShowStep puts a step of some work on the terminal's last line, or removes it if it is empty.
func (c *Console) ShowStep(step string) {
	if c.showsProgress() {
		c.setStatus(Plain(step))
	}
}

// ShowBench prints a benchmark's tables and what it found, with notes on stderr.
func (c *Console) ShowBench(r *gauge.Run) {
	if r.Sweep != nil {
		c.showSweep(r)
	}
	if r.Linpack != nil {
		c.showLinpack(r)
	} else if r.Measured() {
		c.showFigures(r)
	}
	for _, finding := range r.Findings {
		c.Out.Printf("%s", Plain(finding))
	}
	for _, note := range r.Notes {
		c.Note("%s", Plain(note))
	}
	c.ListCauses(r.Results())
}

// figure writes a value, and its change if there was an earlier one.
func figure(value, before float64, unit string) string {
	text := gauge.Quantity(value, unit)
	if change := gauge.Change(before, value); change != "" {
		text += fmt.Sprintf(" %5s", change)
	}
	return " " + text
}

func (c *Console) showSweep(r *gauge.Run) {
	before := map[int]float64{}
	if r.Earlier != nil && r.Earlier.Sweep != nil {
		for _, p := range r.Earlier.Sweep.Points {
			before[p.Bytes] = p.Seconds
		}
	}
	table := Table[gauge.Point]{Columns: []Column[gauge.Point]{
		{Title: "SIZE", Figure: true, Text: func(p gauge.Point) string { return gauge.Quantity(float64(p.Bytes), "B") }},
		{Title: "ONE WAY", Figure: true, Text: func(p gauge.Point) string { return figure(p.Seconds, before[p.Bytes], "s") }},
		{Title: "BANDWIDTH", Figure: true, Text: func(p gauge.Point) string { return figure(float64(8*p.Bytes)/p.Seconds, 0, "bit/s") }},
		{Text: func(gauge.Point) string { return "" }}, // the last column is not aligned
	}}
	c.Out.Printf("Messages between %s and %s:", Plain(r.Sweep.Between[0]), Plain(r.Sweep.Between[1]))
	c.Out.PrintTable(table.Lines(r.Sweep.Points), false)
	c.Out.Printf("")
}

func (c *Console) showFigures(r *gauge.Run) {
	const medians = "(median)"
	rows, before := r.Nodes, r.Before()
	if len(rows) > 1 && len(r.Medians) > 0 {
		rows = append(slices.Clone(rows), gauge.Node{Name: medians, Values: r.Medians})
	}
	if r.Earlier != nil {
		before[medians] = r.Earlier.Medians
	}
	table := Table[gauge.Node]{Columns: []Column[gauge.Node]{{Title: "NODE", Text: func(n gauge.Node) string { return n.Name }}}}
	for _, m := range r.Kind.Metrics() {
		table.Columns = append(table.Columns, Column[gauge.Node]{Title: " " + strings.ToUpper(m.Title), Figure: true, Text: func(n gauge.Node) string {
			if value, measured := n.Values[m.Key]; measured {
				return figure(value, before[n.Name][m.Key], m.Unit)
			}
			return "-"
		}})
	}
	table.Columns = append(table.Columns, Column[gauge.Node]{Title: " VERDICT", Text: func(n gauge.Node) string { return " " + string(n.Verdict) }})
	c.Out.PrintTable(table.Lines(rows), false)
	if len(r.Findings) > 0 {
		c.Out.Printf("")
	}
}

func (c *Console) showLinpack(r *gauge.Run) {
	l, before, verdict := r.Linpack, 0.0, "FAILED"
	if r.Earlier != nil && r.Earlier.Linpack != nil {
		before = r.Earlier.Linpack.Flops
	}
	if l.Passed {
		verdict = "passed"
	}
	var used []string
	for _, n := range r.Nodes {
		if n.Verdict != gauge.Unmeasured {
			used = append(used, n.Name)
		}
	}
	c.Out.Printf("nodes     %s\nproblem   %v\ntime      %.2f s\nrate     %s\nresidual  %s, %s",
		nodeset.Of(used...), l.Problem, l.Seconds, figure(l.Flops, before, "flop/s"), Plain(l.Residual), verdict)
}
