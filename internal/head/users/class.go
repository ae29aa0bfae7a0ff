package users

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/inventory"
)

// titles match a heading's letters and digits. "name" is the login unless another column is.
var titles = map[string]*regexp.Regexp{
	"login":      regexp.MustCompile(`^(user(name|id)?|login(name|id)?|account(name)?|netid|unixname)$`),
	"name":       regexp.MustCompile(`^name$`),
	"full name":  regexp.MustCompile(`^((full|real|display|student)name|student|gecos)$`),
	"first name": regexp.MustCompile(`^(first(name)?|givenname|forename)$`),
	"last name":  regexp.MustCompile(`^(last(name)?|familyname|surname)$`),
	"uid":        regexp.MustCompile(`^uid(number)?$`),
	"groups":     regexp.MustCompile(`^(unix)?groups?$`),
	"shell":      regexp.MustCompile(`^(login)?shell$`),
	"key":        regexp.MustCompile(`^(ssh)?(pub(lic)?)?keys?$`),
}

// ReadClass reads a table of people, and returns the headings that it passed over too. Without a
// header it takes only a plain list of logins. file is the name for messages.
func ReadClass(file string, r io.Reader) (requests []Request, unused []string, _ error) {
	records, err := inventory.Records(file, r, ',')
	if err != nil {
		return nil, nil, err
	}
	var mistakes config.Mistakes
	fail := func(r inventory.Record, format string, args ...any) {
		mistakes = append(mistakes, fmt.Sprintf("%s:%d: ", file, r.Line)+fmt.Sprintf(format, args...))
	}
	order, header := []string{"login"}, findHeader(records)
	if header >= 0 {
		order = headings(records[header].Cells)
		for i, cell := range records[header].Cells {
			if first := slices.Index(order, order[i]); order[i] == "" && cell != "" {
				unused = append(unused, cell)
			} else if order[i] != "" && first < i {
				fail(records[header], "two columns hold the %s: %.40q and %.40q", order[i], records[header].Cells[first], cell)
			}
		}
	}
	for _, record := range records[header+1:] {
		isComment := strings.HasPrefix(record.Cells[0], "#")
		if isComment && order[0] == "" && strings.Join(record.Cells[1:], "") != "" {
			fail(record, "%.40q could start a comment or be a cell: take out the row, or the #", record.Cells[0])
		}
		if isComment || header >= 0 && slices.EqualFunc(record.Cells, records[header].Cells, strings.EqualFold) {
			continue
		}
		cells := map[string]string{}
		for i, cell := range record.Cells {
			if !utf8.ValidString(cell) { // as Excel saves it in the West
				cell, _ = charmap.Windows1252.NewDecoder().String(cell) // every byte means something
			}
			switch {
			case i < len(order):
				cells[order[i]] = cell
			case cell != "" && header < 0:
				return nil, nil, fmt.Errorf("%s:%d: cannot tell which cell is the login: add a header, with login and any of name, uid, groups, shell and key", file, record.Line)
			case cell != "":
				fail(record, "%.40q has no heading", cell)
			}
		}
		if cells["login"] == "" {
			fail(record, "this row has no login")
		}
		if cells["full name"] == "" {
			cells["full name"] = cells["first name"] + " " + cells["last name"]
		}
		requests = append(requests, Request{Name: cells["login"], FullName: strings.Join(strings.Fields(cells["full name"]), " "),
			UID: cells["uid"], Shell: cells["shell"], Key: cells["key"], Origin: fmt.Sprintf("%s:%d: ", file, record.Line),
			Groups: strings.FieldsFunc(cells["groups"], func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",;|", r) })})
	}
	if mistakes != nil {
		return nil, nil, mistakes.Shortened()
	} else if requests == nil {
		return nil, nil, fmt.Errorf("%s lists nobody", file)
	}
	return requests, unused, nil
}

// findHeader returns the row with the most headings, or -1. Titles may stand above it, but in
// a plain list a later login such as "user" heads nothing.
func findHeader(records []inventory.Record) int {
	best, most := -1, 0
	for i, r := range records {
		order := headings(r.Cells)
		known := len(slices.DeleteFunc(slices.Clone(order), func(column string) bool { return column == "" }))
		_, notLogin := config.SpellUser("name", records[0].Cells[0])
		if known > most && slices.Contains(order, "login") && (i == 0 || len(order) > 1 || notLogin != nil) {
			best, most = i, known
		}
	}
	return best
}

// headings returns the column of each cell.
func headings(cells []string) []string {
	order := inventory.Columns(cells, titles)
	if at := slices.Index(order, "name"); at >= 0 && !slices.Contains(order, "login") {
		order[at] = "login"
	} else if at >= 0 {
		order[at] = "full name"
	}
	return order
}
