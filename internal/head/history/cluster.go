package history

import (
	"math"
	"slices"

	"github.com/huddle-hpc/huddle/internal/head/monitor/gauges"
)

// Cluster stands for a node's name in the series of the whole cluster. Their items are
// Sum, Mean and Max, each over all nodes and items that had a value at the moment.
const (
	Cluster = ""
	Sum     = "sum"
	Mean    = "mean"
	Max     = "max"
)

type total struct {
	name string
	tally
}

type totals []total

func (ts *totals) add(all []gauges.Gauge) {
	at := 0
	for _, g := range all {
		is := func(t total) bool { return t.name == g.Name }
		if ahead := slices.IndexFunc((*ts)[at:], is); ahead >= 0 { // nodes have them in one order
			at += ahead
		} else if at = slices.IndexFunc(*ts, is); at < 0 {
			at, *ts = len(*ts), append(*ts, total{name: g.Name})
		}
		if math.Abs(g.Value) <= largest {
			(*ts)[at].add(tally{g.Value, float32(g.Value), 1})
		}
	}
}

func (ts *totals) gauges() (all []gauges.Gauge) {
	for _, t := range *ts {
		if t.count > 0 {
			all = append(all, gauges.Gauge{Name: t.name, Item: Sum, Value: t.sum},
				gauges.Gauge{Name: t.name, Item: Mean, Value: t.sum / float64(t.count)},
				gauges.Gauge{Name: t.name, Item: Max, Value: float64(t.max)})
		}
	}
	return all
}
