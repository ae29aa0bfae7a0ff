package watch

import (
	"time"

	"github.com/huddle-hpc/huddle/cluster"
)

// States that a watched node can be in besides those of package cluster.
const (
	// Waiting means that the first answer has not come yet.
	Waiting cluster.State = "waiting"
	// Stale means that an answer is overdue, though the node is not yet given up.
	Stale cluster.State = "stale"
)

// Freshness says how far figures can be believed.
type Freshness struct {
	State cluster.State
	Cause string    // of a failure
	Heard time.Time // when the last answer came; zero if none has
}

func fresh() Freshness { return Freshness{State: cluster.OK, Heard: time.Now()} }

// fail keeps calling a node lost while the new logins to it fail.
func (f *Freshness) fail(result cluster.Result) {
	f.State, f.Cause = result.State, result.Cause()
	if f.State == cluster.Unreachable && !f.Heard.IsZero() {
		f.State = cluster.Lost
	}
}

func (f *Freshness) age(now time.Time, interval time.Duration) {
	if f.State == cluster.OK && now.Sub(f.Heard) > 2*interval+time.Second {
		f.State = Stale
	}
}
