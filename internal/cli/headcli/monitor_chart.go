package headcli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/history"
	"github.com/huddle-hpc/huddle/internal/head/monitor"
	"github.com/huddle-hpc/huddle/internal/head/monitor/gauges"
	"github.com/huddle-hpc/huddle/nodeset"
)

const gapMark = '·'

var bars = []rune("▁▂▃▄▅▆▇█")

func (a *app) showHistory(ctx context.Context, nodes, names []string, since string, points int) error {
	span, err := monitor.ParseSince(since)
	if err != nil {
		return fmt.Errorf("--since %w", err)
	}
	if a.JSON() {
		points = cmp.Or(points, 500)
	} else if points = cmp.Or(points, 40); names == nil && (len(nodes) > 1 || slices.Contains(nodes, history.Cluster)) {
		names = overview
	}
	var queries []history.Query
	now := time.Now()
	for _, node := range nodes {
		queries = append(queries, history.Query{Node: node, Names: names, From: now.Add(-span), To: now, Points: points})
	}
	var rows [][]string
	var last history.Series
	var empty []string
	asked := 0
	if err := monitor.AskHistory(ctx, a.paths(), queries, func(all []history.Series) error {
		if asked++; len(all) == 0 {
			empty = append(empty, nodes[asked-1])
		}
		for _, kind := range gauges.Names {
			for _, s := range all {
				if s.Name == kind.Name && a.JSON() {
					a.printJSON(s)
				} else if s.Name == kind.Name && !isPointless(s, kind) {
					last, rows = s, append(rows, chartRow(s, kind))
				}
			}
		}
		return nil
	}); err != nil {
		return err
	}
	if rows != nil {
		a.printCells(rows, []string{"NODE", "GAUGE", "ITEM", "MEAN", "MAX", "CHART"}, "MEAN", "MAX")
		a.Console().Out.Printf("From %s to now, each mark is the mean of %v, or %c for no sample.",
			last.Start.Local().Format("2006-01-02 15:04"), stepText(last.Step), gapMark)
	}
	if slices.Contains(empty, history.Cluster) {
		a.note("there is no such history in the last " + since)
	} else if empty != nil {
		a.note(nodeset.Of(empty...).String() + ": there is no such history in the last " + since)
	}
	return nil
}

func stepText(seconds int64) string {
	switch {
	case seconds%3600 == 0:
		return fmt.Sprint(seconds/3600, " h")
	case seconds%60 == 0:
		return fmt.Sprint(seconds/60, " min")
	}
	return fmt.Sprint(seconds, " s")
}

// isPointless is for a sum of things that do not add up.
func isPointless(s history.Series, kind gauges.Kind) bool {
	return s.Node == history.Cluster && s.Item == history.Sum && slices.Contains([]gauges.Unit{gauges.Percent, gauges.Celsius, gauges.Seconds}, kind.Unit)
}

// chartRow scales a chart from zero to 100%, or else to its highest mean.
func chartRow(s history.Series, kind gauges.Kind) []string {
	known := slices.DeleteFunc(slices.Clone(s.Points), func(p *history.Point) bool { return p == nil })
	sum, most, top := 0.0, known[0].Max, 0.0
	for _, p := range known {
		sum, most, top = sum+p.Mean, max(most, p.Max), max(top, p.Mean)
	}
	if kind.Unit == gauges.Percent || top == 0 {
		top = 100
	}
	chart := make([]rune, len(s.Points))
	for i, p := range s.Points {
		if chart[i] = gapMark; p != nil {
			chart[i] = bars[min(max(int(p.Mean/top*float64(len(bars))), 0), len(bars)-1)]
		}
	}
	return []string{cmp.Or(s.Node, "all"), s.Name, s.Item, inUnit(s.Name, sum/float64(len(known))), inUnit(s.Name, most), string(chart)}
}
