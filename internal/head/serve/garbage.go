package serve

import (
	"os"
	"runtime/debug"
)

// limitGarbage keeps the collector from doubling what the logins of a large cluster hold.
// Unlike a limit of memory, this cannot make it run without pause when more is needed.
func limitGarbage(nodes int) {
	// Garbage may take the room that so many nodes would.
	const room, leastPercent = 5000, 13
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(min(max(100*(room-nodes)/max(nodes, 1), leastPercent), 100))
	}
}
