package metrics

import (
	"fmt"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/link"
)

// A sheet is filled anew for each reading. While the same series come in the same
// order, that allocates nothing. Once filled, its series are never written to again.
type sheet struct {
	series   []Series
	values   []float64
	troubles []string
	changed  bool // series is a new slice in this filling
}

func (s *sheet) fill(with func(*sheet)) {
	s.values, s.troubles, s.changed = s.values[:0], s.troubles[:0], false
	with(s)
	s.series = s.series[:len(s.values)]
}

// holds tells whether this series came next in the last filling.
func (s *sheet) holds(name string, labels []Label) bool {
	i := len(s.values)
	return i < len(s.series) && s.series[i].Name == name && slices.Equal(s.series[i].Labels, labels)
}

// add leaves out a value that is NaN. It keeps copies of the labels.
func (s *sheet) add(name string, value float64, labels ...Label) {
	if !finite(value) {
		return
	}
	if !s.holds(name, labels) {
		if !s.changed {
			s.series, s.changed = slices.Clip(s.series[:len(s.values)]), true
		}
		own := make([]Label, len(labels))
		for i, label := range labels {
			own[i] = Label{strings.Clone(label.Name), strings.Clone(label.Value)}
		}
		s.series = append(s.series, Series{name, own, strings.HasSuffix(name, "_total")})
	}
	s.values = append(s.values, value)
}

// addSteady is add for a counter that may step back by less than slip without having
// started again. It then keeps its value, or Prometheus would see a reset.
func (s *sheet) addSteady(name string, value, slip float64, labels ...Label) {
	if i := len(s.values); s.holds(name, labels) {
		if before := s.values[:i+1][i]; value < before && value > before-slip {
			value = before
		}
	}
	s.add(name, value, labels...)
}

func (s *sheet) addAll(other *sheet) {
	for i, series := range other.series {
		s.add(series.Name, other.values[i], series.Labels...)
	}
	s.troubles = append(s.troubles, other.troubles...)
}

func (s *sheet) trouble(format string, args ...any) {
	s.troubles = append(s.troubles, asText(fmt.Sprintf(format, args...)))
}

func asText(s string) string {
	s = strings.ToValidUTF8(s, "\uFFFD")
	return strings.ToValidUTF8(s[:min(len(s), maxText)], "")
}

// An editor turns sheets into readings that the root accepts, so that one odd name does
// not cost a node all its series.
type editor struct {
	from   []Series // of the last sheet
	series []Series
	places []int // of series in from
	cut    bool
}

func (e *editor) edit(s *sheet, r *Reading) {
	if !Same(e.from, s.series) {
		e.choose(s.series)
	}
	r.Series, r.Values, r.Troubles = e.series, r.Values[:0], r.Troubles[:0]
	for _, place := range e.places {
		r.Values = append(r.Values, s.values[place])
	}
	if e.cut {
		r.Troubles = append(r.Troubles, "there are too many series, so some are left out")
	}
	r.Troubles = append(r.Troubles, s.troubles[:min(len(s.troubles), maxTroubles-1)]...)
}

func (e *editor) choose(from []Series) {
	*e = editor{from: from}
	type identity struct {
		name   string
		labels labelSet
	}
	seen := map[identity]bool{}
	for place, s := range from {
		id := identity{name: s.Name}
		for i, label := range s.Labels {
			id.labels[i] = Label{label.Name, asText(label.Value)}
		}
		if labels := id.labels[:len(s.Labels)]; !slices.Equal(labels, s.Labels) {
			s.Labels = slices.Clone(labels)
		}
		if !seen[id] && isName(s.Name) && isText(s.Name) {
			seen[id], e.series, e.places = true, append(e.series, s), append(e.places, place)
		}
	}
	n := min(len(e.series), MaxSeries)
	for len(encodeSeries(e.series[:n])) > link.MaxMessage {
		n -= n / 8
	}
	e.series, e.places, e.cut = e.series[:n], e.places[:n], n < len(e.series)
}
