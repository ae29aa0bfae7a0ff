package quiet

import (
	"time"

	"github.com/huddle-hpc/huddle/internal/head/paths"
)

// bootTime is what a large server may need to shut down and come back.
const bootTime = 15 * time.Minute

// An Order is what was done to a node's power.
type Order int

// The orders.
const (
	Halt    Order = iota // it stays off
	Restart              // it goes down, and comes back
	Start                // it comes back, if it was halted
)

// A Stop excuses a node from being up.
type Stop struct {
	Ordered time.Time
	// By is when the order should have taken its course.
	By       time.Time
	StaysOff bool `json:",omitempty"`
}

// Excuses says whether the node may be down.
func (s Stop) Excuses(now time.Time) bool { return s.StaysOff || now.Before(s.By) }

// IsOver is for a node that has been up since a time. One that is slow to shut down may
// let the head in again for a moment, and one that outlasts the order has not obeyed it.
func (s Stop) IsOver(upSince, now time.Time) bool {
	return now.After(s.By) || upSince.After(s.Ordered) && now.Sub(upSince) > 30*time.Second
}

// Announce comes before an order that will have reached all its nodes within some
// time. retract is for those that it did not reach.
func Announce(p paths.Paths, order Order, nodes []string, within time.Duration) (retract func(nodes []string) error, _ error) {
	now := time.Now()
	stop, before := Stop{now, now.Add(within + bootTime), order == Halt}, map[string]Stop{}
	retract = func(nodes []string) error {
		return edit(p, func(r *Reasons) error {
			for _, node := range nodes {
				if !r.Stops[node].Ordered.Equal(now) {
					continue
				} else if old, had := before[node]; had {
					r.Stops[node] = old
				} else {
					delete(r.Stops, node)
				}
			}
			return nil
		})
	}
	return retract, edit(p, func(r *Reasons) error {
		for _, node := range nodes {
			old, had := r.Stops[node]
			if had {
				before[node] = old
			}
			if order != Start || old.StaysOff {
				r.Stops[node] = stop
			}
		}
		return nil
	})
}
