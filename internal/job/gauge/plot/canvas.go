package plot

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/huddle-hpc/huddle/internal/job/gauge"
)

const (
	width, margin = 900.0, 24.0
	curvesHeight  = 290

	blue, red, orange, grey = "#3b78b5", "#c62f2f", "#d98200", "#9aa0a6"

	faint  = `fill="#5f6368"`
	middle = faint + ` text-anchor="middle"`
	toLeft = ` text-anchor="end"`
	grid   = `stroke="#e3e5e8"`
)

// A canvas is filled from the top down.
type canvas struct {
	body bytes.Buffer
	y    float64
}

func (c *canvas) image() []byte {
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]g" height="%[2]g" viewBox="0 0 %[1]g %[2]g" font-family="sans-serif" font-size="12" fill="#202124">
<rect width="100%%" height="100%%" fill="white"/>
%[3]s</svg>
`, width, c.y+margin, c.body.Bytes())
}

// text also replaces the characters that XML cannot hold even when escaped.
func (c *canvas) text(x, y float64, style, text string) {
	text = strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
	fmt.Fprintf(&c.body, "<text x=\"%.1f\" y=\"%.1f\" %s>%s</text>\n", x, y, style, html.EscapeString(text))
}

func (c *canvas) line(x1, y1, x2, y2 float64, style string) {
	fmt.Fprintf(&c.body, "<path d=\"M%.1f %.1fL%.1f %.1f\" %s/>\n", x1, y1, x2, y2, style)
}

func (c *canvas) heading(title string) {
	c.y += 38
	c.text(margin, c.y, `font-size="14" font-weight="bold"`, title)
}

func cut(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return text
}

// ticks returns a few round values from zero, of which the last is at least top.
func ticks(top float64) (values []float64) {
	step := math.Pow(10, math.Floor(math.Log10(top/5)))
	for _, factor := range []float64{2, 2.5, 2} {
		if top/step > 5 {
			step *= factor
		}
	}
	for i := range int(math.Ceil(top/step)) + 1 {
		values = append(values, float64(i)*step)
	}
	return values
}

// decades returns the powers of ten that enclose the values.
func decades(low, high float64) (values []float64) {
	for power := math.Floor(math.Log10(low)); power <= math.Floor(math.Log10(high))+1; power++ {
		values = append(values, math.Pow(10, power))
	}
	return values
}

type bar struct {
	name, label, colour string
	value, before       float64
}

func (c *canvas) bars(title, unit string, bars []bar, median float64) {
	const row, longestName, labels = 20.0, 28, width - 190
	c.heading(title)
	top, left := median, 0.0
	for _, b := range bars {
		top, left = max(top, b.value, b.before), max(left, margin+16+7.5*float64(min(len(b.name), longestName)))
	}
	marks := ticks(max(top, 1))
	x := func(value float64) float64 { return left + (labels-16-left)*value/marks[len(marks)-1] }
	first, last := c.y+22, c.y+22+row*float64(len(bars))
	for _, mark := range marks {
		if top > 0 {
			c.line(x(mark), first, x(mark), last, grid)
			c.text(x(mark), last+16, middle, gauge.Quantity(mark, unit))
		}
	}
	for i, b := range bars {
		y := first + row*float64(i)
		c.text(left-8, y+14, toLeft, cut(b.name, longestName))
		c.line(left, y+row/2, x(b.value), y+row/2, `stroke-width="14" stroke="`+b.colour+`"`)
		c.text(labels, y+14, "", b.label)
		if b.before > 0 {
			c.line(x(b.before), y+1, x(b.before), y+row-1, `stroke-width="3" stroke="`+orange+`"`)
		}
	}
	if median > 0 {
		c.line(x(median), first-4, x(median), last, `stroke="#202124" stroke-dasharray="4 3"`)
		c.text(x(median), first-8, middle, "median")
	}
	c.y = last + 16
}

// curves draws a chart of half the width: a run and the earlier one, with a value for
// each power of two.
func (c *canvas) curves(offset float64, title, unit string, logarithmic bool, curves [2][]float64) {
	left, right, top, bottom := offset+95, offset+width/2-margin, c.y+36, c.y+curvesHeight-40
	all := slices.Concat(curves[:]...)
	marks, scale := ticks(slices.Max(all)), func(value float64) float64 { return value }
	if logarithmic {
		marks, scale = decades(slices.Min(all), slices.Max(all)), math.Log10
	}
	low, high := scale(marks[0]), scale(marks[len(marks)-1])
	sizes := max(len(curves[0]), len(curves[1]), 2)
	x := func(power int) float64 { return left + (right-left)*float64(power)/float64(sizes-1) }
	y := func(value float64) float64 { return bottom - (bottom-top)*(scale(value)-low)/(high-low) }
	c.text((left+right)/2, top-12, `text-anchor="middle"`, title)
	c.text((left+right)/2, bottom+36, middle, "size of a message")
	for _, mark := range marks {
		c.line(left, y(mark), right, y(mark), grid)
		c.text(left-8, y(mark)+4, faint+toLeft, gauge.Quantity(mark, unit))
	}
	for power := (sizes - 1) % 5; power < sizes; power += 5 {
		c.line(x(power), top, x(power), bottom, grid)
		c.text(x(power), bottom+18, middle, gauge.Quantity(math.Exp2(float64(power)), "B"))
	}
	for i, colour := range slices.Backward([]string{blue, orange}) {
		var points []byte
		for power, value := range curves[i] {
			points = fmt.Appendf(points, "%.1f,%.1f ", x(power), y(value))
		}
		fmt.Fprintf(&c.body, "<polyline points=\"%s\" fill=\"none\" stroke=\"%s\" stroke-width=\"2\"/>\n", points, colour)
	}
}
