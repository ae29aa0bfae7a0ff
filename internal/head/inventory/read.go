// Package inventory reads a table of machines, as spreadsheets save it, and turns it into
// edits of the configuration. It guesses nothing: a cell that it cannot place is a mistake.
package inventory

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

// The columns.
const (
	name    = "name"
	mac     = "mac"
	address = "address"
	bmc     = "bmc"
	role    = "role"
)

var (
	columns = []string{name, mac, address, bmc, role}
	// titles match a heading's letters and digits, in lower case.
	titles = map[string]*regexp.Regexp{
		name:    regexp.MustCompile(`^(name|(node|host|machine|server)(name)?)$`),
		mac:     regexp.MustCompile(`^((boot|pxe|node|host)?mac|hw|hardware|ether(net)?)(addr(ess)?)?$`),
		address: regexp.MustCompile(`^(boot|node|host)?((ip(v4)?)(addr(ess)?)?|addr(ess)?)$`),
		bmc:     regexp.MustCompile(`^(bmc|ipmi|idrac|ilo)(ip)?(addr(ess)?|host(name)?)?$`),
		role:    regexp.MustCompile(`^role$`),
	}
)

// A Table is the machines of one file.
type Table struct {
	// Unused holds the headings of columns that were passed over.
	Unused []string

	file     string
	rows     []row
	mistakes config.Mistakes
}

type row struct {
	line  int
	cells map[string]string
}

func (t *Table) fail(line int, format string, args ...any) {
	t.mistakes = append(t.mistakes, fmt.Sprintf("%s:%d: ", t.file, line)+fmt.Sprintf(format, args...))
}

func (t *Table) err() error {
	if len(t.mistakes) == 0 {
		return nil
	}
	return t.mistakes.Shortened()
}

// Read checks all that can be checked without the configuration. file is the name for messages.
func Read(file string, r io.Reader) (*Table, error) {
	records, err := Records(file, r, ' ')
	if err != nil {
		return nil, err
	}
	t := &Table{file: file}
	var order []string
	header := slices.IndexFunc(records, func(r Record) bool { return headings(r.Cells) != nil })
	for i, r := range records {
		switch heading := headings(r.Cells); {
		case heading != nil:
			order = heading
			t.noteHeadings(r, order)
		case strings.HasPrefix(r.Cells[0], "#"):
			if order != nil && order[0] == "" && slices.ContainsFunc(r.Cells[1:], isMachine) {
				t.fail(r.Line, "%.40q could start a comment or be a cell: take out the row, or the #", r.Cells[0])
			}
		case i < header && !slices.ContainsFunc(r.Cells, isMachine): // a title
		case order == nil:
			t.add(r, t.byForm(r))
		default:
			t.add(r, order)
		}
	}
	if len(t.rows)+len(t.mistakes) == 0 {
		return nil, fmt.Errorf("%s lists no machines", file)
	}
	t.findDoubles()
	return t, t.err()
}

// headings returns the column of each cell, or nil unless they head a name and something more.
func headings(cells []string) []string {
	order, known := Columns(cells, titles), 0
	for _, column := range order {
		if column != "" {
			known++
		}
	}
	if known < 2 || !slices.Contains(order, name) {
		return nil
	}
	return order
}

func isMachine(cell string) bool {
	_, notMAC := spell(mac, cell)
	_, notAddress := spell(address, cell)
	return notMAC == nil || notAddress == nil
}

func (t *Table) noteHeadings(r Record, order []string) {
	for i, column := range order {
		if first := slices.Index(order, column); column == "" && r.Cells[i] != "" && !slices.Contains(t.Unused, r.Cells[i]) {
			t.Unused = append(t.Unused, r.Cells[i])
		} else if column != "" && first < i {
			t.fail(r.Line, "two columns hold the %s: %.40q and %.40q", column, r.Cells[first], r.Cells[i])
		}
	}
}

// byForm returns the columns of a row that has no header.
func (t *Table) byForm(r Record) []string {
	order := make([]string, len(r.Cells))
	for i, cell := range r.Cells {
		var choices []string
		switch _, err := config.ParseMAC(cell); {
		case cell == "":
			if i > 1 && i+1 < len(r.Cells) && !slices.Contains(order, address) && isNumeric(r.Cells[i+1]) {
				t.fail(r.Line, "after an empty cell, %.40q could be the node's address or its BMC's: add a header", r.Cells[i+1])
			}
			continue
		case err == nil || strings.Count(cell, ":") > 1:
			choices = []string{mac}
		case isNumeric(cell):
			choices = []string{address, bmc}
		default:
			choices = []string{name, role}
		}
		if choices = slices.DeleteFunc(choices, func(c string) bool { return slices.Contains(order, c) }); len(choices) == 0 {
			t.fail(r.Line, "cannot tell what %.40q is: add a header with some of %s", cell, strings.Join(columns, ", "))
			return nil
		}
		order[i] = choices[0]
	}
	return order
}

func isNumeric(cell string) bool { return cell != "" && strings.Trim(cell, "0123456789.:/") == "" }

func (t *Table) add(r Record, order []string) {
	if order == nil {
		return
	}
	cells, before := map[string]string{}, len(t.mistakes)
	for i, cell := range r.Cells {
		switch {
		case cell == "":
		case i >= len(order):
			t.fail(r.Line, "%.40q has no heading", cell)
		case order[i] != "":
			var err error
			if cells[order[i]], err = spell(order[i], cell); err != nil {
				t.fail(r.Line, "%.80q %v", cell[strings.LastIndexByte(cell, '@')+1:], err)
			}
		}
	}
	switch {
	case len(t.mistakes) > before:
	case cells[name] == "":
		t.fail(r.Line, "this row has no name")
	case len(cells) == 1:
		t.fail(r.Line, "this row has only the name %s", cells[name])
	default:
		t.rows = append(t.rows, row{r.Line, cells})
	}
}

func spell(column, cell string) (string, error) {
	switch column {
	case name:
		return cell, config.CheckName(cell)
	case mac:
		parsed, err := config.ParseMAC(cell)
		return parsed.String(), err
	case address:
		if p, err := netip.ParsePrefix(cell); err == nil {
			cell = p.Addr().String()
		}
		if a, err := netip.ParseAddr(cell); err != nil || !a.Is4() {
			return "", errors.New("is not an IPv4 address")
		}
	case bmc:
		return cell, config.CheckController(cell)
	}
	return cell, nil
}

func (t *Table) findDoubles() {
	for _, column := range []string{name, mac, address, bmc} {
		first := map[string]row{}
		for _, r := range t.rows {
			cell := strings.ToLower(r.cells[column])
			if other, taken := first[cell]; taken && cell != "" {
				t.fail(r.line, "the %s %s is also on line %d", column, r.cells[column], other.line)
			}
			first[cell] = r
		}
	}
}
