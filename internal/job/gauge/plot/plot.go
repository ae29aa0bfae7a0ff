// Package plot draws a benchmark's run as an SVG image that stands by itself: it has no
// script and refers to nothing. All text is escaped, so a page may show it as it is.
package plot

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/huddle-hpc/huddle/internal/job/gauge"
)

// maxBars are drawn for each figure. Of more nodes, the slowest are.
const maxBars = 32

// SVG draws a run, with the earlier one if it has been compared.
func SVG(r *gauge.Run) []byte {
	c := &canvas{y: 34}
	c.text(margin, c.y, `font-size="19" font-weight="bold"`, "huddle bench "+string(r.Kind))
	c.y += 20
	about := fmt.Sprintf("%s, nodes: %d", r.Time.Format(timeLayout), len(r.Nodes))
	if r.Setting != "" {
		about += ", " + r.Setting
	}
	c.text(margin, c.y, faint, cut(about, 130))
	if r.Earlier != nil {
		c.y += 17
		c.text(margin, c.y, `fill="`+orange+`"`, "Orange is the saved run of "+r.Earlier.Time.Format(timeLayout))
	}
	for i, finding := range r.Findings[:min(len(r.Findings), 6)] {
		if c.y += 17; i == 5 && len(r.Findings) > 6 {
			finding = fmt.Sprintf("and %d more", len(r.Findings)-i)
		}
		c.text(margin, c.y, `fill="`+red+`"`, cut(finding, 130))
	}
	for _, m := range r.Kind.Metrics() {
		if m.Judged {
			drawNodes(c, r, m)
		}
	}
	if r.Linpack != nil {
		drawLinpack(c, r)
	}
	if r.Sweep != nil {
		drawSweep(c, r)
	}
	return c.image()
}

const timeLayout = "2006-01-02 15:04 MST"

func drawNodes(c *canvas, r *gauge.Run, m gauge.Metric) {
	before, usual := r.Before(), r.Medians[m.Key]
	var bars []bar
	for _, n := range r.Nodes {
		value, measured := n.Values[m.Key]
		b := bar{name: n.Name, value: value, before: before[n.Name][m.Key], colour: blue, label: gauge.Quantity(value, m.Unit)}
		switch {
		case !measured:
			b.label = "not measured"
		case n.InRAM:
			b.colour, b.label = grey, b.label+", in RAM"
		case n.Verdict == gauge.Slow && r.Below(value, max(usual, b.before)):
			b.colour, b.label = red, b.label+", slow"
		case n.Verdict == gauge.Suspect:
			b.colour, b.label = grey, b.label+", suspect"
		}
		bars = append(bars, b)
	}
	title := m.Title
	if len(bars) > maxBars {
		bars = slices.DeleteFunc(bars, func(b bar) bool { return b.value == 0 })
		title += fmt.Sprintf(": the slowest of %d nodes; %d were not measured", len(bars), len(r.Nodes)-len(bars))
		slices.SortStableFunc(bars, func(a, b bar) int { return cmp.Compare(a.value, b.value) })
	}
	c.bars(title, m.Unit, bars[:min(len(bars), maxBars)], usual)
}

func drawLinpack(c *canvas, r *gauge.Run) {
	b := bar{name: "this run", value: r.Linpack.Flops, colour: blue, label: gauge.Quantity(r.Linpack.Flops, "flop/s") + ", passed"}
	if !r.Linpack.Passed {
		b.colour, b.label = red, gauge.Quantity(b.value, "flop/s")+", failed"
	}
	if r.Earlier != nil && r.Earlier.Linpack != nil {
		b.before = r.Earlier.Linpack.Flops
	}
	c.bars("HPL", "flop/s", []bar{b}, 0)
}

func drawSweep(c *canvas, r *gauge.Run) {
	curves := func(value func(gauge.Point) float64) (all [2][]float64) {
		for i, run := range []*gauge.Run{r, r.Earlier} {
			if run != nil && run.Sweep != nil {
				for _, point := range run.Sweep.Points {
					all[i] = append(all[i], value(point))
				}
			}
		}
		return all
	}
	c.heading(fmt.Sprintf("messages between %s and %s", cut(r.Sweep.Between[0], 40), cut(r.Sweep.Between[1], 40)))
	c.curves(0, "time one way", "s", true, curves(func(p gauge.Point) float64 { return p.Seconds }))
	c.curves(width/2, "bandwidth", "bit/s", false, curves(func(p gauge.Point) float64 { return float64(8*p.Bytes) / p.Seconds }))
	c.y += curvesHeight
}
