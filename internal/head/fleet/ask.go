package fleet

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/control"
	"github.com/huddle-hpc/huddle/internal/head/paths"
)

const updateCall = "update"

// A State is what came of updating a node.
type State string

// The states.
const (
	Updated     State = "updated"     // files were changed, or commands run
	Current     State = "current"     // it had all that can be given while it runs
	Away        State = "away"        // the head boots it, and is not logged in to it
	Failed      State = "failed"      // a file or a command did
	Unreachable State = "unreachable" // it has a system of its own, and the login failed
	Lost        State = "lost"        // in the middle of the update
)

// A Result is one node's.
type Result struct {
	Node    string   `json:"node"`
	State   State    `json:"state"`
	Changed []string `json:"changed,omitempty"`
	// Reboot is all that waits for one, also from earlier changes.
	Reboot []string `json:"reboot,omitempty"`
	Error  string   `json:"error,omitempty"`
}

type request struct {
	Since     time.Time
	Concerned []string
}

// Update returns once every node that serve can reach was brought up to date. It passes on
// the results of those, and of all that are concerned. Updates count from since, which is
// before the reload that set them off, so that no command is run twice.
func Update(ctx context.Context, p paths.Paths, since time.Time, concerned []string, take func(Result) error) error {
	return control.Call(ctx, p, updateCall, request{since, concerned}, take)
}

// Handle adds the calls that apply makes.
func (f *Fleet) Handle(calls control.Calls) {
	f.prepare()
	control.Handle(calls, updateCall, func(ctx context.Context, r request, reply func(Result) error) error {
		now, followed := time.Now(), make(chan struct{})
		since := now.Add(min(0, r.Since.Sub(now))) // on the clock that is never set
		select {
		case f.reloads <- followed:
			<-followed
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		concerned := map[string]bool{}
		for _, name := range r.Concerned {
			concerned[name] = true
		}
		f.mu.Lock()
		nodes, wanted := slices.Collect(maps.Values(f.nodes)), attempt{f.served.number, since}
		f.mu.Unlock()
		var asking sync.WaitGroup
		for _, n := range nodes {
			if state := n.state(); concerned[n.name] || state.hold != nil || state.described.Image == "" && len(state.described.Files)+len(state.described.Cluster.Users) > 0 {
				asking.Go(func() {
					if result := n.ask(ctx, wanted); ctx.Err() == nil {
						_ = reply(result) // the caller may be gone
					}
				})
			}
		}
		asking.Wait()
		return context.Cause(ctx)
	})
}

// ask waits for an attempt that is no older than the one wanted.
func (n *node) ask(ctx context.Context, wanted attempt) Result {
	n.change(func(now *nodeState) {
		now.asked.number = max(now.asked.number, wanted.number)
		if wanted.began.After(now.asked.began) {
			now.asked.began = wanted.began
		}
	})
	n.nudge()
	for {
		state := n.state()
		answered, isBooted := state.tried.covers(wanted), state.described.Image != ""
		switch {
		case answered && (state.latest.State != Unreachable || state.hold == nil && !isBooted):
			return state.latest
		case state.hold == nil && isBooted:
			return Result{Node: n.name, State: Away}
		}
		select {
		case <-state.changed:
		case <-n.ctx.Done():
			return Result{Node: n.name, State: Lost, Error: context.Cause(n.ctx).Error()}
		case <-ctx.Done():
			return Result{}
		}
	}
}
