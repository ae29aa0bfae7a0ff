package report

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/await"
	"github.com/huddle-hpc/huddle/nodeset"
)

// Progress names the nodes that are still awaited, on the terminal's last line.
type Progress struct {
	// Stop removes the line.
	Stop func()

	total int
	began time.Time

	mu      sync.Mutex
	awaited map[string]bool
}

// showsProgress is false without a terminal, and when stdout is a pipe, whose reader
// may be using the screen.
func (c *Console) showsProgress() bool {
	info, err := c.Out.file.Stat()
	return c.Err.terminal && err == nil && info.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0
}

// keepStatus keeps the last line current where that disturbs nobody, until stop removes it.
func (c *Console) keepStatus(line func() string) (stop func()) {
	if !c.showsProgress() {
		return func() {}
	}
	stopDrawing := await.Every(await.Glance, func() { c.setStatus(line()) })
	return func() {
		stopDrawing()
		c.setStatus("")
	}
}

// StartProgress shows the line.
func (c *Console) StartProgress(nodes []string) *Progress {
	p := &Progress{total: len(nodes), began: time.Now(), awaited: make(map[string]bool, len(nodes))}
	for _, node := range nodes {
		p.awaited[node] = true
	}
	p.Stop = c.keepStatus(p.line)
	return p
}

func (p *Progress) line() string {
	p.mu.Lock()
	awaited := slices.Collect(maps.Keys(p.awaited))
	p.mu.Unlock()
	if len(awaited) == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d done, %v, waiting for %s", p.total-len(awaited), p.total, time.Since(p.began).Truncate(time.Second), nodeset.Of(awaited...))
}

// Done takes a node off the line.
func (p *Progress) Done(node string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.awaited, node)
}
