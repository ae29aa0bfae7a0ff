package report

import (
	"bufio"
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
)

// A Column shows and sorts one thing about a row.
type Column[Row any] struct {
	Key, Title string
	// Figure columns are set to the right, and sorted with the largest first.
	Figure bool
	// Width is the least, so that a live table keeps still.
	Width   int
	Text    func(Row) string
	Compare func(a, b Row) int
}

// A Table is columns and their order. The first column breaks ties.
type Table[Row any] struct {
	Columns  []Column[Row]
	By       int
	Reversed bool
}

// SortBy picks the column to sort by.
func (t *Table[Row]) SortBy(key string) error {
	by := slices.IndexFunc(t.Columns, func(c Column[Row]) bool { return c.Key == key })
	if by < 0 {
		return fmt.Errorf("cannot sort by %.40q; choose from %s", key, t.Keys())
	}
	t.By = by
	return nil
}

// Keys lists what SortBy takes.
func (t *Table[Row]) Keys() string {
	var keys []string
	for _, column := range t.Columns {
		keys = append(keys, column.Key)
	}
	return strings.Join(keys, ", ")
}

// Sort puts rows in the table's order.
func (t *Table[Row]) Sort(rows []Row) {
	by := t.Columns[t.By]
	slices.SortFunc(rows, func(a, b Row) int {
		order := by.Compare(a, b)
		if by.Figure != t.Reversed {
			order = -order
		}
		if order == 0 {
			return t.Columns[0].Compare(a, b)
		}
		return order
	})
}

// Lines yields the heading and then a line for each row, harmless whatever it holds.
func (t *Table[Row]) Lines(rows []Row) iter.Seq[string] {
	const widest = 64 // so that one long name does not stretch every line
	widths, last := make([]int, len(t.Columns)), len(t.Columns)-1
	for i, column := range t.Columns[:last] {
		widths[i] = max(column.Width, len(column.Title))
		for _, row := range rows {
			widths[i] = max(widths[i], min(widest, utf8.RuneCountInString(Plain(column.Text(row)))))
		}
	}
	line := func(cell func(Column[Row]) string) string {
		var line []byte
		for i, column := range t.Columns {
			width := widths[i]
			if !column.Figure {
				width = -width
			}
			line = fmt.Appendf(line, "%*s ", width, Plain(cell(column)))
		}
		return strings.TrimRight(string(line), " ")
	}
	return func(yield func(string) bool) {
		more := yield(line(func(c Column[Row]) string { return c.Title }))
		for i := 0; more && i < len(rows); i++ {
			more = yield(line(func(c Column[Row]) string { return c.Text(rows[i]) }))
		}
	}
}

// Cut returns the first characters of a line.
func Cut(line string, width int) string { return fmt.Sprintf("%.*s", width, line) }

// PrintTable prints lines. If fit is set, those on a terminal are cut to its width.
func (ch *Channel) PrintTable(lines iter.Seq[string], fit bool) {
	width, _, _ := term.GetSize(int(ch.file.Fd()))
	ch.Print(func(out *bufio.Writer) error {
		for line := range lines {
			if fit && width > 0 {
				line = Cut(line, width)
			}
			out.WriteString(line)
			out.WriteByte('\n')
		}
		return nil
	})
}

// InUnits writes bytes in powers of 1024, in five characters at most.
func InUnits(bytes float64) string {
	unit := 0
	for ; bytes >= 999.5 && unit < 6; unit++ {
		bytes /= 1024
	}
	switch {
	case unit == 0:
		return fmt.Sprintf("%.0f", bytes)
	case bytes < 99.95:
		return fmt.Sprintf("%.1f%c", bytes, " KMGTPE"[unit])
	}
	return fmt.Sprintf("%.0f%c", bytes, " KMGTPE"[unit])
}

// clock writes seconds as ps(1) does: [[DAYS-]HH:]MM:SS.
func clock(seconds float64) string {
	s := int64(seconds)
	switch {
	case s >= 86400:
		return fmt.Sprintf("%d-%02d:%02d:%02d", s/86400, s/3600%24, s/60%60, s%60)
	case s >= 3600:
		return fmt.Sprintf("%02d:%02d:%02d", s/3600, s/60%60, s%60)
	}
	return fmt.Sprintf("%02d:%02d", s/60, s%60)
}
