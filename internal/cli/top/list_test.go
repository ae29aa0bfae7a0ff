package top

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/job/watch"
)

func TestKeys(t *testing.T) {
	got := slices.Collect(keys("j\x1b[A\x1bOB\x1b[6~\x1b[1;5Pq\r\x1b\x1b["))
	if want := []string{"j", up, down, pageDown, "", "q", enter, back, ""}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnyKeysAndSizesKeepTheCursorOnAScreenThatFits(t *testing.T) {
	random, style := rand.New(rand.NewPCG(5, 6)), regexp.MustCompile("\x1b\\[[17]m")
	l := list[watch.Node]{table: report.NodeTable()}
	presses := []string{up, down, pageUp, pageDown, home, end, left, right, "r", "c", "u", "n"}
	for round := range 300 {
		if round%30 == 0 {
			l.rows = nil
			for rank := range []int{0, 1, 7, 5000}[random.IntN(4)] {
				l.rows = append(l.rows, watch.Node{Name: fmt.Sprint("n", rank), Rank: rank, Freshness: watch.Freshness{Cause: "\x1b[2J\né"}})
			}
		}
		l.press(presses[random.IntN(len(presses))])
		width, height := 1+random.IntN(120), 1+random.IntN(50)
		lines := l.frame(width, height, "a\ntitle", "", func(watch.Node) string { return "" })
		harmful := slices.ContainsFunc(lines, func(line string) bool {
			line = style.ReplaceAllString(line, "")
			return utf8.RuneCountInString(line) > width || strings.ContainsFunc(line, unicode.IsControl)
		})
		if len(lines) != height || harmful {
			t.Fatalf("%d by %d: %q", width, height, lines)
		}
		if len(l.rows) > 0 && width > 6 && height > 2 && !strings.Contains(strings.Join(lines, ""), inverse+l.rows[l.cursor].Name+" ") {
			t.Fatalf("row %d is not selected in %q", l.cursor, lines)
		}
	}
}
