package inventory

import (
	"bytes"
	"encoding/csv"
	"maps"
	"slices"
	"strings"
	"testing"
)

// FuzzRead wants each table that is taken to have sound rows, which read the same once they are saved plainly.
func FuzzRead(f *testing.F) {
	for _, text := range []string{
		"n1 52:54:00:00:00:01 10.0.1.1 10.2.1.1 compute\nn2 5254.0000.0002\n",
		"\ufeffRack 2;;\r\nHost name;MAC;Notes;iLO\r\n# spare\r\nn1;52-54-00-00-00-01;\"a;\nb\";b1:443\r\n",
		"sep=,\nname,ip,role\n\"n1\" ,10.0.1.1/16,-\n",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		table, err := Read("t", strings.NewReader(text))
		if err != nil {
			if !strings.HasPrefix(err.Error(), "t") {
				t.Errorf("no file in %q", err)
			}
			return
		}
		records := [][]string{columns}
		for _, r := range table.rows {
			var cells []string
			for _, column := range columns {
				cells = append(cells, r.cells[column])
			}
			if records = append(records, cells); r.line < 1 || r.line > len(text) {
				t.Errorf("%q is on line %d", cells, r.line)
			}
		}
		var plain bytes.Buffer
		if err := csv.NewWriter(&plain).WriteAll(records); err != nil {
			t.Fatal(err)
		}
		again, err := Read("t", &plain)
		if err != nil || !slices.EqualFunc(table.rows, again.rows, func(a, b row) bool { return maps.Equal(a.cells, b.cells) }) {
			t.Errorf("%q reads as %v: %v", records, again, err)
		}
	})
}
