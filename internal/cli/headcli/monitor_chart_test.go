package headcli

import (
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/head/history"
	"github.com/huddle-hpc/huddle/internal/head/monitor/gauges"
)

func TestAChartTellsAGapFromZero(t *testing.T) {
	points := []*history.Point{nil, {}, {Mean: 20, Max: 70}, nil, {Mean: 40, Max: 40}}
	for name, want := range map[string]string{"cpu_used": "n1 cpu_used  20.0% 70.0% ·▁▂·▄", "load": "n1 load  20 70 ·▁▅·█"} {
		kind, _ := gauges.Find(name)
		if got := strings.Join(chartRow(history.Series{Node: "n1", Name: name, Points: points}, kind), " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
