package report

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/nodeset"
)

// Progress names the nodes that are still awaited, on the terminal's last line.
type Progress struct {
	console *Console
	total   int
	stop    chan struct{}
	showing sync.WaitGroup

	mu      sync.Mutex
	awaited map[string]bool
}

// showsProgress is false without a terminal, and when stdout is a pipe, whose reader
// may be using the screen.
func (c *Console) showsProgress() bool {
	info, err := c.Out.file.Stat()
	return c.Err.terminal && err == nil && info.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0
}

// StartProgress shows the line where that disturbs nobody.
func (c *Console) StartProgress(nodes []string) *Progress {
	p := &Progress{console: c, total: len(nodes), stop: make(chan struct{})}
	if !c.showsProgress() {
		return p
	}
	p.awaited = make(map[string]bool, len(nodes))
	for _, node := range nodes {
		p.awaited[node] = true
	}
	p.showing.Go(p.show)
	return p
}

func (p *Progress) show() {
	defer p.console.setStatus("")
	began := time.Now()
	for {
		select {
		case <-p.stop:
			return
		case <-time.After(250 * time.Millisecond):
		}
		p.mu.Lock()
		awaited := slices.Collect(maps.Keys(p.awaited))
		p.mu.Unlock()
		if len(awaited) > 0 {
			p.console.setStatus(fmt.Sprintf("%d/%d done, %v, waiting for %s",
				p.total-len(awaited), p.total, time.Since(began).Truncate(time.Second), nodeset.Of(awaited...)))
		}
	}
}

// Done takes a node off the line.
func (p *Progress) Done(node string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.awaited, node)
}

// Stop removes the line.
func (p *Progress) Stop() {
	close(p.stop)
	p.showing.Wait()
}
