package report

import (
	"fmt"
	"strings"

	"github.com/huddle-hpc/huddle/internal/job/gauge"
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
func figure(cell gauge.Cell) string {
	if cell.Change != "" {
		cell.Text += fmt.Sprintf(" %5s", cell.Change)
	}
	return " " + cell.Text
}

func (c *Console) showSweep(r *gauge.Run) {
	t := r.SweepTable()
	table := Table[[]gauge.Cell]{Columns: []Column[[]gauge.Cell]{
		{Title: "SIZE", Figure: true, Text: func(row []gauge.Cell) string { return row[0].Text }},
		{Title: "ONE WAY", Figure: true, Text: func(row []gauge.Cell) string { return figure(row[1]) }},
		{Title: "BANDWIDTH", Figure: true, Text: func(row []gauge.Cell) string { return figure(row[2]) }},
		{Text: func([]gauge.Cell) string { return "" }}, // the last column is not aligned
	}}
	c.Out.Printf("%s:", Plain(t.Title))
	c.Out.PrintTable(table.Lines(t.Rows), false)
	c.Out.Printf("")
}

func (c *Console) showFigures(r *gauge.Run) {
	t := r.NodeTable()
	table := Table[[]gauge.Cell]{Columns: []Column[[]gauge.Cell]{{Title: "NODE", Text: func(row []gauge.Cell) string { return row[0].Text }}}}
	for i := 1; i < len(t.Columns); i++ {
		table.Columns = append(table.Columns, Column[[]gauge.Cell]{Title: " " + strings.ToUpper(t.Columns[i]), Figure: i < len(t.Columns)-1,
			Text: func(row []gauge.Cell) string { return figure(row[i]) }})
	}
	c.Out.PrintTable(table.Lines(t.Rows), false)
	if len(r.Findings) > 0 {
		c.Out.Printf("")
	}
}

func (c *Console) showLinpack(r *gauge.Run) {
	for _, row := range r.LinpackTable().Rows {
		c.Out.Printf("%-9s%s", row[0].Text, Plain(figure(row[1])))
	}
}
