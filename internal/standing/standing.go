// Package standing keeps a user's logins between commands.
//
// A daemon, which is the huddle program, holds a tree for each "up" and serves them
// on a Unix socket that only its owner can use. A [Tree] is the other end: it borrows
// each node whose login is the very one that it would have made, and logs in to the
// rest by itself. It does that too if the daemon is dead, stuck or slow. A service is
// sent nothing before one of the two has won, so work is begun at most once.
//
// Each visit has its own connection, whose end aborts that work and no other. The
// daemon logs in again to nodes that it loses, and ends when it is idle or has no
// nodes. When the program changes, a new daemon takes over the nodes, and the old one
// ends with its last command.
package standing

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/hosts/roster"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// A Tree reaches nodes through the standing tree where it can. It is safe for concurrent use.
type Tree struct {
	ways  []*way
	wayOf map[string]*way
}

// Open checks the plans and reaches nobody. oneOff is as in tree.Config.
func Open(plans []roster.Plan, oneOff bool, prompt connect.Prompter) (*Tree, error) {
	t := &Tree{wayOf: map[string]*way{}}
	for _, plan := range plans {
		w, err := newWay(plan, nil, oneOff, prompt)
		if err != nil {
			t.Close()
			return nil, err
		}
		t.ways = append(t.ways, w)
		for _, m := range plan.Nodes() {
			t.wayOf[m.Name] = w
		}
	}
	return t, nil
}

// Close ends the logins that the Tree made by itself.
func (t *Tree) Close() {
	for _, w := range t.ways {
		w.close()
	}
}

// Visit is as in package tree.
func (t *Tree) Visit(ctx context.Context, tour tree.Tour, visit func(index int, contact tree.Contact, err error)) {
	daemon, offered := t.findDaemon(ctx, tour.Nodes)
	if daemon != nil {
		defer daemon.close()
	} else if len(t.ways) == 1 {
		t.ways[0].tree.Visit(ctx, tour, visit)
		return
	}
	for _, w := range t.ways {
		w.tree.Forgive()
	}
	inTurn(len(tour.Nodes), tour.Limit, func(i int) {
		name := tour.Nodes[i]
		e := errand{way: t.wayOf[name], name: name, service: tour.Service, agentless: tour.Agentless}
		use := func(contact tree.Contact, err error) { visit(i, contact, err) }
		if !offered[name] || !e.borrow(ctx, daemon.Link, use) {
			e.logIn(ctx, use)
		}
	})
}

// findDaemon connects to the daemon if it answers and has any of the nodes.
func (t *Tree) findDaemon(ctx context.Context, nodes []string) (_ *connection, offered map[string]bool) {
	standing, err := roster.Read()
	if err != nil || os.Getenv("HUDDLE_TREE") == "off" {
		return nil, nil
	}
	held := map[string]bool{}
	for name := range standing.Nodes() {
		held[name] = true
	}
	var silence time.Duration
	offered = map[string]bool{}
	for _, name := range nodes {
		if m := t.wayOf[name].members[name]; held[roster.NameOf(m)] && !t.wayOf[name].plan.Srun {
			offered[name], silence = true, m.Target.Silence
		}
	}
	if len(offered) == 0 {
		return nil, nil
	}
	daemon, err := dial(ctx, briefly, silence)
	if err != nil {
		return nil, nil
	}
	return daemon, offered
}

// inTurn calls do for each number below count, in order, and at most limit at once
// unless that is zero. It returns when all calls have.
func inTurn(count, limit int, do func(int)) {
	if limit == 0 {
		limit = count
	}
	var running sync.WaitGroup
	turns := make(chan struct{}, limit)
	for i := range count {
		turns <- struct{}{}
		running.Go(func() {
			do(i)
			<-turns
		})
	}
	running.Wait()
}
