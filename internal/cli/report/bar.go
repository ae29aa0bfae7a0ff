package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
)

const (
	barWidth = 16
	// rateSamples of progress make up the rate, which is then of the last few seconds.
	rateSamples = 12
)

// A Bar shows the progress of a copy on the terminal's last line.
type Bar struct {
	console *Console
	visible bool
	samples []sample
}

type sample struct {
	at    time.Time
	bytes int64
}

// NewBar returns a bar, which shows where a Progress would.
func (c *Console) NewBar() *Bar { return &Bar{console: c, visible: c.showsProgress()} }

// Show draws the bar.
func (b *Bar) Show(p cluster.Progress) {
	switch {
	case !b.visible:
	case p.Ended == p.Nodes:
		b.Remove()
	case p.Reading:
		b.console.setStatus("reading the files")
	default:
		b.samples = append(b.samples[max(0, len(b.samples)-rateSamples):], sample{time.Now(), p.Bytes})
		rate := float64(p.Bytes-b.samples[0].bytes) / max(time.Since(b.samples[0].at).Seconds(), 0.1)
		filled := int(barWidth * float64(p.Bytes) / float64(max(p.Total, 1)))
		b.console.setStatus(fmt.Sprintf("[%-*s] %s/%s, %s/s, %d/%d done, slowest %s %d%%", barWidth, strings.Repeat("#", filled),
			byteSize(float64(p.Bytes)), byteSize(float64(p.Total)), byteSize(rate), p.Ended, p.Nodes, p.Slowest, int(100*p.SlowestShare)))
	}
}

// Remove takes the bar off the screen.
func (b *Bar) Remove() { b.console.setStatus("") }

func byteSize(bytes float64) string {
	if bytes < 1024 {
		return fmt.Sprintf("%.0f B", bytes)
	}
	unit := 0
	for bytes /= 1024; bytes >= 1024 && unit < 4; bytes /= 1024 {
		unit++
	}
	return fmt.Sprintf("%.1f %ciB", bytes, "KMGTP"[unit])
}
