package farm

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// rollPatience is how long after its start a farm that is done still waits for nodes to answer.
const rollPatience = 3 * time.Second

// A roll knows which nodes are still logging in, so that a farm that is over before a login
// fails can name the node. Nodes are asked in order: Fanout at first, and one more for each that leaves.
type roll struct {
	nodes    []string
	deadline time.Time
	changed  chan struct{}

	mu      sync.Mutex
	asked   int
	awaited map[string]bool
}

func newRoll(nodes []string, fanout int) *roll {
	r := &roll{nodes: nodes, deadline: time.Now().Add(rollPatience), changed: make(chan struct{}, 1), awaited: map[string]bool{}}
	for r.asked < len(nodes) && (fanout == 0 || r.asked < fanout) {
		r.askNext()
	}
	return r
}

func (r *roll) askNext() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.asked < len(r.nodes) {
		r.awaited[r.nodes[r.asked]] = true
		r.asked++
	}
}

func (r *roll) answer(node string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if delete(r.awaited, node); len(r.awaited) == 0 {
		select {
		case r.changed <- struct{}{}:
		default:
		}
	}
}

func (r *roll) silent() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.awaited))
}

// call returns the nodes that have not answered by the deadline, or none if ctx ends first.
func (r *roll) call(ctx context.Context) []string {
	for len(r.silent()) > 0 {
		select {
		case <-r.changed:
		case <-time.After(time.Until(r.deadline)):
			return r.silent()
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}
