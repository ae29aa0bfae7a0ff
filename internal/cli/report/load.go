package report

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/job/watch"
	"github.com/huddle-hpc/huddle/internal/service/metrics"
)

// NodeTable returns the table of nodes' figures, in the cluster's order. A figure that
// is not known is a dash, and sorts as the least.
func NodeTable() *Table[watch.Node] {
	const unknown = -1
	figure := func(key, title string, value func(watch.Node) float64, text func(float64) string) Column[watch.Node] {
		return Column[watch.Node]{key, title, true, 6,
			func(n watch.Node) string {
				if value(n) == unknown {
					return "-"
				}
				return text(value(n))
			},
			func(a, b watch.Node) int { return cmp.Compare(value(a), value(b)) }}
	}
	sampled := func(value func(*metrics.Sample) float64) func(watch.Node) float64 {
		return func(n watch.Node) float64 {
			if n.Sample == nil {
				return unknown
			}
			return value(n.Sample)
		}
	}
	rate := func(value func(*metrics.Rates) float64) func(watch.Node) float64 {
		return func(n watch.Node) float64 {
			if n.Rates == nil {
				return unknown
			}
			return value(n.Rates)
		}
	}
	places := func(n int) func(float64) string {
		return func(value float64) string { return fmt.Sprintf("%.*f", n, value) }
	}
	who := func(n watch.Node) string {
		if n.Sample == nil {
			return n.Cause
		}
		return strings.Join(n.Sample.Users, ",")
	}
	trouble := func(n watch.Node) string { // which sorts first
		if n.State == cluster.OK {
			return "~"
		}
		return string(n.State)
	}
	return &Table[watch.Node]{Columns: []Column[watch.Node]{
		{Key: "node", Title: "NODE", Text: func(n watch.Node) string { return n.Name },
			Compare: func(a, b watch.Node) int { return cmp.Compare(a.Rank, b.Rank) }},
		{Key: "state", Title: "STATE", Width: 9, Text: func(n watch.Node) string { return Standing(n.Freshness) },
			Compare: func(a, b watch.Node) int { return cmp.Compare(trouble(a), trouble(b)) }},
		figure("load", "LOAD", sampled(func(s *metrics.Sample) float64 { return s.Load[0] }), places(2)),
		figure("cores", "CORES", sampled(func(s *metrics.Sample) float64 { return float64(s.Cores) }), places(0)),
		figure("cpu", "%CPU", rate(func(r *metrics.Rates) float64 { return r.CPU }), places(1)),
		figure("mem", "%MEM", sampled(func(s *metrics.Sample) float64 { return s.MemoryPercent() }), places(1)),
		figure("ram", "RAM", sampled(func(s *metrics.Sample) float64 { return float64(s.Memory.Total) }), InUnits),
		figure("in", "IN/s", rate(func(r *metrics.Rates) float64 { return r.Received }), InUnits),
		figure("out", "OUT/s", rate(func(r *metrics.Rates) float64 { return r.Sent }), InUnits),
		figure("users", "USERS", sampled(func(s *metrics.Sample) float64 { return float64(len(s.Users)) }), places(0)),
		{Key: "who", Title: "WHO", Text: who, Compare: func(a, b watch.Node) int { return cmp.Compare(who(a), who(b)) }},
	}}
}

// Standing is a state and, unless that is OK, how long ago the node last answered.
func Standing(f watch.Freshness) string {
	if f.State == cluster.OK || f.Heard.IsZero() {
		return string(f.State)
	}
	return fmt.Sprint(f.State, " ", time.Since(f.Heard).Truncate(time.Second))
}

// LoadJSON prints a node's figures as one object, with null for those not known.
func (c *Console) LoadJSON(node watch.Node) {
	record := struct {
		Node string `json:"node"`
		ending
		Uptime   *float64    `json:"uptime_seconds"`
		Load     *[3]float64 `json:"load"`
		Cores    *int        `json:"cores"`
		CPU      *float64    `json:"cpu_percent"`
		Used     *uint64     `json:"memory_used_bytes"`
		Total    *uint64     `json:"memory_total_bytes"`
		Received *float64    `json:"received_bytes_per_second"`
		Sent     *float64    `json:"sent_bytes_per_second"`
		Users    []string    `json:"users"`
	}{Node: node.Name, ending: endingOf(node.State, node.Cause)}
	if s := node.Sample; s != nil {
		record.Uptime, record.Load, record.Cores = &s.Uptime, &s.Load, &s.Cores
		record.Used, record.Total, record.Users = new(s.MemoryUsed()), &s.Memory.Total, append([]string{}, s.Users...)
	}
	if r := node.Rates; r != nil {
		record.CPU, record.Received, record.Sent = new(hundredths(r.CPU)), new(math.Round(r.Received)), new(math.Round(r.Sent))
	}
	c.Out.PrintJSON(record)
}
