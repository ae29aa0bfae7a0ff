package serve

import (
	"os"
	"runtime/debug"
	"sync"
)

// A collector keeps garbage from doubling what the logins of a large cluster hold. Unlike a
// limit of memory, this cannot make it run without pause when more is needed.
type collector struct {
	mu              sync.Mutex
	logins, percent int
}

// adjust is told how many nodes there are now, and how many logins have come or gone.
func (c *collector) adjust(nodes, moreLogins int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.logins += moreLogins
	if percent := garbagePercent(nodes, c.logins); percent != c.percent && os.Getenv("GOGC") == "" {
		c.percent = percent
		debug.SetGCPercent(percent)
	}
}

func garbagePercent(nodes, logins int) int {
	// Garbage may take the room that so many logins would. A node without one holds under a third as much.
	const room, least = 5000, 13
	held := max(logins+(nodes-logins)/3, 1)
	return min(max(100*(room-held)/held, least), 100)
}
