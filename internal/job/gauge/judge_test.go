package gauge

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// memoryRun has a node for each figure. Zero is not measured, and a negative one is in RAM.
func memoryRun(figures ...float64) *Run {
	r := newRun(Memory, names(len(figures)), 15)
	for i, figure := range figures {
		if figure != 0 {
			r.Nodes[i].Values, r.Nodes[i].InRAM = map[string]float64{"bandwidth": max(figure, -figure)}, figure < 0
		}
	}
	r.judgeEach()
	return r
}

func TestOutliersDoNotMoveTheMedian(t *testing.T) {
	for want, figures := range map[string][]float64{
		"ok ok slow ok":             {100, 97, 60, 103},
		"ok ok ok fast slow":        {100, 97, 103, 1e6, 1},
		"slow ok slow ok":           {50, 100, 50, 100},
		"slow ok":                   {50, 100},
		"unjudged unmeasured":       {50, 0},
		"unjudged unjudged slow ok": {-900, -900, 50, 100},
	} {
		if got := verdicts(memoryRun(figures...)); got != want {
			t.Errorf("%v: %s, want %s", figures, got, want)
		}
	}
}

func TestASavedRunShowsThatAllHaveSlowed(t *testing.T) {
	text, _ := memoryRun(100, 100, 50, 0, 100).Encode()
	earlier, err := Decode(bytes.NewReader(text), Memory)
	if err != nil {
		t.Fatal(err)
	}
	r := memoryRun(50, 0, 50, 50)
	r.Compare(earlier)
	if verdicts(r) != "slow unmeasured ok ok" || len(r.Findings) != 1 || !strings.Contains(r.Findings[0], "50% of the saved 100 B/s") ||
		!slices.Equal(r.Notes, []string{"n4: no figures in the saved run", "n5: only in the saved run"}) {
		t.Errorf("%s %q %q", verdicts(r), r.Findings, r.Notes)
	}
}

func TestHPLFitsEveryNode(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seats := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) seat {
			return seat{rapid.IntRange(1, 128).Draw(t, "cores"), rapid.Int64Range(32, 2048).Draw(t, "GiB") << 30}
		}), 1, 20).Draw(t, "seats")
		o := Options{Ranks: rapid.IntRange(0, 200).Draw(t, "ranks"), Small: rapid.Bool().Draw(t, "small")}
		p, counts, err := size(seats, o)
		if err != nil {
			t.Fatal(err)
		}
		total := 0
		for i, count := range counts {
			total += count
			if taken := 8 * float64(p.Order) * float64(p.Order) / float64(p.Rows*p.Columns) * float64(count); taken > float64(seats[i].memory)/2 {
				t.Fatalf("%v takes %g bytes of %v", p, taken, seats[i])
			}
			if o.Ranks == 0 && count != seats[i].cores {
				t.Fatalf("%d ranks on %v", count, seats[i])
			}
		}
		if total != p.Rows*p.Columns || o.Ranks != 0 && total != o.Ranks || p.Rows > p.Columns || p.Order%p.Block != 0 || p.Order == 0 {
			t.Fatalf("%v for %v", p, counts)
		}
	})
}
