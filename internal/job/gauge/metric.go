package gauge

import (
	"fmt"
	"math"
	"strconv"
)

// A Metric is one figure about each node.
type Metric struct {
	Key, Title, Unit string
	// Judged metrics are better when higher, and make a node slow. The others explain.
	Judged bool
}

// Metrics lists the figures of a kind.
func (k Kind) Metrics() []Metric {
	return map[Kind][]Metric{
		Net:    {{"send", "send", "bit/s", true}, {"receive", "receive", "bit/s", true}, {"latency", "latency", "s", false}},
		CPU:    {{"total", "all CPUs", "flop/s", true}, {"slowest", "slowest CPU", "flop/s", false}, {"cpus", "CPUs", "", false}},
		Memory: {{"bandwidth", "bandwidth", "B/s", true}, {"used", "used", "B", false}},
		Disk:   {{"write", "write", "B/s", true}, {"read", "read", "B/s", true}, {"random", "random reads", "IOPS", true}, {"used", "file", "B", false}},
		HPL:    {{"ranks", "ranks", "", false}},
	}[k]
}

// Quantity writes three digits and a unit. Sizes, in B, go by powers of 1024, and all else by 1000.
func Quantity(value float64, unit string) string {
	step, prefixes, at := 1000.0, []string{"n", "µ", "m", "", "k", "M", "G", "T", "P", "E"}, 3
	switch unit {
	case "":
		return strconv.FormatFloat(value, 'f', 0, 64)
	case "B":
		step, prefixes, at = 1024, []string{"", "Ki", "Mi", "Gi", "Ti"}, 0
	}
	for ; value >= 999.5 && at < len(prefixes)-1; at++ {
		value /= step
	}
	for ; unit == "s" && value > 0 && value < 0.9995 && at > 0; at-- {
		value *= step
	}
	return fmt.Sprintf("%.3g %s%s", value, prefixes[at], unit)
}

// Change writes how a figure differs from an earlier one, or nothing if there was none.
func Change(before, now float64) string {
	if before <= 0 {
		return ""
	}
	return fmt.Sprintf("%+d%%", int64(math.Round(min(100*(now/before-1), 1e6))))
}

// plausible holds for every figure that a working node can report.
func plausible(value float64) bool { return value > 1e-12 && value < 1e21 }
