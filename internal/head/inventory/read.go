// Package inventory reads a table of machines, as spreadsheets save it, and turns it into
// edits of the configuration. It guesses nothing: a cell that it cannot place is a mistake.
package inventory

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/encoding"
	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

const largest = 16 << 20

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

type record struct {
	line  int
	cells []string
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
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, utf.BOMOverride(encoding.Nop.NewDecoder())), largest+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > largest:
		return nil, fmt.Errorf("%s is larger than %d MiB", file, largest>>20)
	case bytes.IndexByte(data, 0) >= 0:
		return nil, fmt.Errorf("%s is not text; save it as CSV in UTF-8", file)
	}
	records, err := split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	t := &Table{file: file}
	var order []string
	header := slices.IndexFunc(records, func(r record) bool { return headings(r.cells) != nil })
	for i, r := range records {
		switch heading := headings(r.cells); {
		case heading != nil:
			order = heading
			t.noteHeadings(r, order)
		case strings.HasPrefix(r.cells[0], "#"):
			if order != nil && order[0] == "" && slices.ContainsFunc(r.cells[1:], isMachine) {
				t.fail(r.line, "%.40q could start a comment or be a cell: take out the row, or the #", r.cells[0])
			}
		case i < header && !slices.ContainsFunc(r.cells, isMachine): // a title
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

// split takes the separator that gives the most cells, or else white space.
func split(text string) (records []record, _ error) {
	if strings.HasPrefix(text, "sep=") { // Excel's hint
		text = "#" + text
	}
	separator, most := ' ', 0
	bare := regexp.MustCompile(`"[^"]*"|(?m:^#.*)`).ReplaceAllString(text, "")
	for _, sign := range ",;\t|" {
		lines := 0
		for line := range strings.Lines(bare) {
			if strings.ContainsRune(line, sign) {
				lines++
			}
		}
		if lines > most {
			separator, most = sign, lines
		}
	}
	// A comment may hold a lone quote, and a header may be written as a comment.
	text = regexp.MustCompile(`(?m)^#.*`).ReplaceAllStringFunc(text, func(line string) string { return strings.ReplaceAll(line, `"`, "") })
	reader := csv.NewReader(strings.NewReader(regexp.MustCompile(`(?m)" +(,|;|$)`).ReplaceAllString(text, `"$1`)))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return records, nil
		} else if err != nil {
			return nil, err
		}
		for i, cell := range cells {
			if cells[i] = strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }); cells[i] == "-" {
				cells[i] = ""
			}
		}
		if line, _ := reader.FieldPos(0); cmp.Or(cells...) != "" {
			records = append(records, record{line, cells})
		}
	}
}

// headings returns the column of each cell, or nil unless they head a name and something more.
func headings(cells []string) []string {
	order, known := make([]string, len(cells)), 0
	for i, cell := range cells {
		letters := strings.Map(func(r rune) rune {
			if unicode.IsLetter(r) || unicode.IsDigit(r) {
				return unicode.ToLower(r)
			}
			return -1
		}, cell)
		for column, title := range titles {
			if title.MatchString(letters) {
				order[i], known = column, known+1
			}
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

func (t *Table) noteHeadings(r record, order []string) {
	for i, column := range order {
		if first := slices.Index(order, column); column == "" && r.cells[i] != "" && !slices.Contains(t.Unused, r.cells[i]) {
			t.Unused = append(t.Unused, r.cells[i])
		} else if column != "" && first < i {
			t.fail(r.line, "two columns hold the %s: %.40q and %.40q", column, r.cells[first], r.cells[i])
		}
	}
}

// byForm returns the columns of a row that has no header.
func (t *Table) byForm(r record) []string {
	order := make([]string, len(r.cells))
	for i, cell := range r.cells {
		var choices []string
		switch _, err := config.ParseMAC(cell); {
		case cell == "":
			if i > 1 && i+1 < len(r.cells) && !slices.Contains(order, address) && isNumeric(r.cells[i+1]) {
				t.fail(r.line, "after an empty cell, %.40q could be the node's address or its BMC's: add a header", r.cells[i+1])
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
			t.fail(r.line, "cannot tell what %.40q is: add a header with some of %s", cell, strings.Join(columns, ", "))
			return nil
		}
		order[i] = choices[0]
	}
	return order
}

func isNumeric(cell string) bool { return cell != "" && strings.Trim(cell, "0123456789.:/") == "" }

func (t *Table) add(r record, order []string) {
	if order == nil {
		return
	}
	cells, before := map[string]string{}, len(t.mistakes)
	for i, cell := range r.cells {
		switch {
		case cell == "":
		case i >= len(order):
			t.fail(r.line, "%.40q has no heading", cell)
		case order[i] != "":
			var err error
			if cells[order[i]], err = spell(order[i], cell); err != nil {
				t.fail(r.line, "%.80q %v", cell[strings.LastIndexByte(cell, '@')+1:], err)
			}
		}
	}
	switch {
	case len(t.mistakes) > before:
	case cells[name] == "":
		t.fail(r.line, "this row has no name")
	case len(cells) == 1:
		t.fail(r.line, "this row has only the name %s", cells[name])
	default:
		t.rows = append(t.rows, row{r.line, cells})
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
