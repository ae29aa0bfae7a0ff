package inventory

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/encoding"
	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const largest = 16 << 20

// A Record is a row of any table. Its cells are trimmed, and not all empty.
type Record struct {
	Line  int
	Cells []string
}

// Records reads a table as spreadsheets save it. fallback separates where no usual sign does.
func Records(file string, r io.Reader, fallback rune) ([]Record, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, utf.BOMOverride(encoding.Nop.NewDecoder())), largest+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > largest:
		return nil, fmt.Errorf("%s is larger than %d MiB", file, largest>>20)
	case bytes.IndexByte(data, 0) >= 0:
		return nil, fmt.Errorf("%s is not text; save it as CSV in UTF-8", file)
	}
	records, err := split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), fallback)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return records, nil
}

var (
	quoteOrComment  = regexp.MustCompile(`"[^"]*"|(?m:^#.*)`)
	comment         = regexp.MustCompile(`(?m)^#.*`)
	spaceAfterQuote = regexp.MustCompile(`(?m)" +(,|;|$)`)
)

// split takes the separator that gives the most cells, or else the one given.
func split(text string, separator rune) (records []Record, _ error) {
	if strings.HasPrefix(text, "sep=") { // Excel's hint
		text = "#" + text
	}
	most := 0
	bare := quoteOrComment.ReplaceAllString(text, "")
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
	text = comment.ReplaceAllStringFunc(text, func(line string) string { return strings.ReplaceAll(line, `"`, "") })
	reader := csv.NewReader(strings.NewReader(spaceAfterQuote.ReplaceAllString(text, `"$1`)))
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
			records = append(records, Record{line, cells})
		}
	}
}

// Columns returns, for each cell, the title that its letters and digits match in lower case, if any.
func Columns(cells []string, titles map[string]*regexp.Regexp) []string {
	order := make([]string, len(cells))
	for i, cell := range cells {
		letters := strings.Map(func(r rune) rune {
			if unicode.IsLetter(r) || unicode.IsDigit(r) {
				return unicode.ToLower(r)
			}
			return -1
		}, cell)
		for column, title := range titles {
			if title.MatchString(letters) {
				order[i] = column
			}
		}
	}
	return order
}
