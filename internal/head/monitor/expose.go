package monitor

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/huddle-hpc/huddle/internal/service/metrics"
)

const (
	upSeries  = "huddle_node_up"
	nodeLabel = "node"
	// mostFamilies bounds the names that one node can put on the page.
	mostFamilies = 1000
)

// A layout has the places of the series under each name. Nodes with the same series share one.
type layout map[string]places

type exposed struct {
	node    string
	reading *metrics.Reading
	layout  layout
}

// layoutOf leaves out what could pass for another node's series, or for Prometheus's own.
func layoutOf(series []metrics.Series, spell func(string) string) layout {
	l := layout{}
	for i, s := range series {
		ours := spell(s.Name) != upSeries && (strings.HasPrefix(s.Name, "node_") || strings.HasPrefix(s.Name, "huddle_"))
		if !ours || slices.ContainsFunc(s.Labels, func(l metrics.Label) bool { return l.Name == nodeLabel }) {
			continue
		}
		name := spell(s.Name)
		if at := l[name]; at == nil && len(l) < mostFamilies || at != nil && series[at[0]].Name == s.Name {
			l[name] = append(at, uint16(i))
		}
	}
	return l
}

// lowerCase spells the kernel's names for memory as Prometheus likes them. HugePages_Total is no counter.
func lowerCase(name string) string { return strings.ToLower(strings.TrimSuffix(name, "_Total")) }

// expose writes Prometheus's text format, in which the lines of one name stand together.
func (m *Monitor) expose(to io.Writer, inLowerCase bool) error {
	spell := func(name string) string { return name }
	if inLowerCase {
		spell = lowerCase
	}
	out := bufio.NewWriterSize(to, 64<<10)
	fmt.Fprintf(out, "# HELP %s Whether the node is being sampled.\n# TYPE %[1]s gauge\n", upSeries)
	var nodes []exposed
	layouts, names := map[*metrics.Series]layout{}, map[string]bool{}
	for _, n := range m.Served().Nodes {
		reading, up := m.lend(n.Name), 0
		if reading != nil && len(reading.Series) > 0 {
			series := reading.Series
			if up = 1; layouts[&series[0]] == nil {
				layouts[&series[0]] = layoutOf(series, spell)
				for name := range layouts[&series[0]] {
					names[name] = true
				}
			}
			nodes = append(nodes, exposed{n.Name, reading, layouts[&series[0]]})
		}
		fmt.Fprintf(out, "%s{%s=%q} %d\n", upSeries, nodeLabel, n.Name, up)
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if err := writeFamily(out, name, nodes); err != nil {
			return err
		}
	}
	return out.Flush()
}

func writeFamily(out *bufio.Writer, name string, nodes []exposed) error {
	kind := "gauge" // by the name, on which nodes cannot disagree
	if strings.HasSuffix(name, "_total") {
		kind = "counter"
	}
	fmt.Fprintf(out, "# HELP %s As each node measures it.\n# TYPE %[1]s %s\n", name, kind)
	for _, n := range nodes {
		for _, i := range n.layout[name] {
			line := append(append(out.AvailableBuffer(), name...), "{"+nodeLabel+`="`...)
			line = appendLabels(append(append(line, n.node...), '"'), n.reading.Series[i].Labels)
			line = appendNumber(append(line, "} "...), n.reading.Values[i])
			if _, err := out.Write(append(line, '\n')); err != nil {
				return err
			}
		}
	}
	return nil
}

// appendLabels puts a comma before each.
func appendLabels(out []byte, labels []metrics.Label) []byte {
	for _, label := range labels {
		out = append(append(append(out, ','), label.Name...), `="`...)
		for _, b := range []byte(label.Value) {
			switch b {
			case '\n':
				out = append(out, `\n`...)
			case '\\', '"':
				out = append(out, '\\', b)
			default:
				out = append(out, b)
			}
		}
		out = append(out, '"')
	}
	return out
}

func appendNumber(out []byte, value float64) []byte {
	if whole := int64(value); float64(whole) == value {
		return strconv.AppendInt(out, whole, 10)
	}
	return strconv.AppendFloat(out, value, 'g', -1, 64)
}
