package top

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/job/watch"
)

const bold, faint, inverse, red = "\x1b[1m", "\x1b[2m", "\x1b[7m", "\x1b[31m"

func colour(state cluster.State) string {
	switch {
	case state == cluster.OK || os.Getenv("NO_COLOR") != "":
		return ""
	case state == watch.Stale || state == watch.Waiting:
		return faint
	}
	return red
}

// A list is a table with a cursor, which keeps its place as the rows change order.
type list[Row any] struct {
	table *report.Table[Row]
	rows  []Row
	// The selected row, the first on the screen, and how many fit there.
	cursor, first, page int
}

func (l *list[Row]) press(key string) {
	t := l.table
	by, reversed := t.By, t.Reversed
	switch key {
	case up, "k":
		l.cursor--
	case down, "j":
		l.cursor++
	case pageUp:
		l.cursor, l.first = l.cursor-l.page, l.first-l.page
	case pageDown, " ":
		l.cursor, l.first = l.cursor+l.page, l.first+l.page
	case home, "g":
		l.cursor = 0
	case end, "G":
		l.cursor = len(l.rows)
	case left, "<":
		t.By = (t.By + len(t.Columns) - 1) % len(t.Columns)
	case right, ">":
		t.By = (t.By + 1) % len(t.Columns)
	case "r":
		t.Reversed = !t.Reversed
	case "n":
		t.By = 0
	case "c", "m", "l", "u":
		for _, column := range map[string][]string{"c": {"cpu"}, "m": {"mem"}, "l": {"load"}, "u": {"user", "users"}}[key] {
			_ = t.SortBy(column) // not every table has it
		}
	}
	if t.By != by {
		t.Reversed = false
	}
	if t.By != by || t.Reversed != reversed {
		t.Sort(l.rows)
		l.cursor = 0
	}
	l.scroll()
}

func (l *list[Row]) scroll() {
	l.cursor = max(0, min(l.cursor, len(l.rows)-1))
	l.first = max(0, l.cursor-l.page+1, min(l.first, l.cursor, len(l.rows)-l.page))
}

// frame fills a screen with a title, the table's heading and rows, and a line of help.
func (l *list[Row]) frame(width, height int, title, hint string, colourOf func(Row) string) []string {
	l.table.Sort(l.rows)
	l.page = max(1, height-3)
	l.scroll()
	visible := l.rows[l.first:min(len(l.rows), l.first+l.page)]
	table := slices.Collect(l.table.Lines(visible))
	lines := []string{report.Cut(report.Plain(title), width), bold + report.Cut(table[0], width)}
	for i, row := range visible {
		line := report.Cut(table[i+1], width)
		if l.first+i == l.cursor {
			line = inverse + report.Cut(line+strings.Repeat(" ", width), width)
		}
		lines = append(lines, colourOf(row)+line)
	}
	lines = append(lines, make([]string, l.page-len(visible))...)
	order := l.table.Columns[l.table.By].Key
	if l.table.Reversed {
		order += ", reversed"
	}
	help := fmt.Sprintf("%d/%d by %s | q quit  %s  < > sort  r reverse", min(l.cursor+1, len(l.rows)), len(l.rows), order, hint)
	return append(lines, report.Cut(help, width))[:height]
}
