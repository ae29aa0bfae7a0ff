package serve

import (
	"os"
	"runtime/debug"
)

// limitGarbage keeps the collector from doubling what the logins of a large cluster hold.
// Unlike a limit of memory, this cannot make it run without pause when more is needed.
func limitGarbage(nodes int) {
	const nodesAtUsualPace, leastPercent = 500, 10
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(max(100*nodesAtUsualPace/max(nodes, nodesAtUsualPace), leastPercent))
	}
}
