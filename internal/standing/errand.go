package standing

import (
	"context"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// An errand is the part of a tour that concerns one node.
type errand struct {
	way           *way
	name, service string
	agentless     bool
}

func (e errand) logIn(ctx context.Context, use func(tree.Contact, error)) {
	tour := tree.Tour{Nodes: []string{e.name}, Service: e.service, Agentless: e.agentless, Continues: true}
	e.way.tree.Visit(ctx, tour, func(_ int, contact tree.Contact, err error) { use(contact, err) })
}

// borrow calls use, unless the daemon promptly declines.
func (e errand) borrow(ctx context.Context, daemon *link.Link, use func(tree.Contact, error)) (used bool) {
	began := time.Now()
	wish, err := e.way.wish(ctx, e.name)
	if err != nil || ctx.Err() != nil {
		return false
	}
	stream, err := open(daemon, request{Verb: verbVisit, Service: e.service, Wish: wish})
	if err != nil {
		return false
	}
	defer stream.Close(nil)
	target := e.way.members[e.name].Target
	answered := make(chan struct{})
	stream.WhenReady(func() { close(answered) })
	granted := func() (tree.Contact, bool) {
		var g grant
		if stream.RecvJSON(kindGrant, &g) != nil || !e.way.allows(e.name, g.Through) {
			return tree.Contact{}, false
		}
		// The wait for the daemon is all the login that this command has.
		contact := tree.Contact{Target: target, Stream: stream, Via: g.Via, Login: time.Since(began)}
		contact.Target.Silence = g.Silence
		return contact, true
	}
	select {
	case <-answered:
		contact, ok := granted()
		if ok {
			use(contact, nil)
		}
		return ok
	case <-ctx.Done():
		return false
	case <-time.After(target.Patience() / 5):
		e.race(ctx, answered, sync.OnceValues(granted), target.Patience()*4/5, use)
		return true
	}
}

// race logs in while the daemon is late, and uses whichever way opens first. If the
// login fails, the daemon still has the rest of the time: it may know a password.
func (e errand) race(ctx context.Context, answered <-chan struct{}, granted func() (tree.Contact, bool), rest time.Duration, use func(tree.Contact, error)) {
	type outcome struct {
		contact tree.Contact
		err     error
	}
	own, late := make(chan outcome, 1), time.After(rest)
	attempt, stop := context.WithCancel(ctx)
	finished := make(chan struct{})
	var trying sync.WaitGroup
	defer trying.Wait()
	defer close(finished)
	defer stop()
	trying.Go(func() {
		e.logIn(attempt, func(contact tree.Contact, err error) {
			own <- outcome{contact, err}
			<-finished
		})
	})

	var o outcome
	select {
	case <-answered:
		if contact, ok := granted(); ok {
			o.contact = contact
			stop()
		} else {
			o = <-own
		}
	case o = <-own:
	}
	if o.err != nil {
		select {
		case <-answered:
			if contact, ok := granted(); ok {
				o = outcome{contact: contact}
			}
		case <-late:
		case <-ctx.Done():
		}
	}
	use(o.contact, o.err)
}
