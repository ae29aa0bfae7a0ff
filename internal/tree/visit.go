package tree

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/link"
)

// maxReturns is how often a node may be lost before its service has accepted.
const maxReturns = 4

// A Tour says which nodes to visit, and for what.
type Tour struct {
	Nodes   []string // members, each named once
	Service string
	// Limit is the most nodes visited at once, in order. Zero means no limit.
	Limit int
	// Agentless says that a Direct login will do.
	Agentless bool
	// Continues says that this is part of an earlier tour, whose dead gateways stay dead.
	Continues bool
}

// A Contact is one node, for the length of a visit. It has a Stream to the
// service or, in a one-off tree, may have a Direct login instead.
type Contact struct {
	Target connect.Target
	Stream *link.Stream
	Direct connect.Direct
	// Relogin makes another login like Direct, which the caller must close.
	Relogin func(context.Context) (connect.Direct, error)
	// Via lists the relays between the root and the node.
	Via []string
	// Login is how long the login took.
	Login time.Duration
}

// A request is one visit's wish for one node.
type request struct {
	index      int
	arrivals   chan<- arrival // never full
	needsAgent bool
}

type arrival struct {
	index int
	held  *holding
	err   error
}

func (r request) grant(h *holding) {
	h.visitors++
	r.arrivals <- arrival{index: r.index, held: h}
}

func (r request) refuse(err error) { r.arrivals <- arrival{index: r.index, err: err} }

// Visit calls visit exactly once for each node, with its index in the tour, as
// soon as it is reached; or with an error, in which case its service was sent
// nothing. Calls run concurrently, and Visit returns when all have.
func (t *Tree) Visit(ctx context.Context, tour Tour, visit func(index int, contact Contact, err error)) {
	limit := len(tour.Nodes)
	if tour.Limit > 0 {
		limit = min(limit, tour.Limit)
	}
	if !tour.Continues {
		t.Forgive()
	}

	arrivals, finished := make(chan arrival, limit), make(chan struct{}, limit)
	returns := make([]int, len(tour.Nodes))
	ask := func(index int) { t.request(ctx, tour.Nodes[index], request{index, arrivals, !tour.Agentless}) }
	defer context.AfterFunc(ctx, func() { t.withdraw(tour.Nodes, arrivals, context.Cause(ctx)) })()

	for next, active := 0, 0; next < len(tour.Nodes) || active > 0; {
		if next < len(tour.Nodes) && active < limit {
			ask(next)
			next, active = next+1, active+1
			continue
		}
		select {
		case <-finished:
			active--
		case a := <-arrivals:
			if a.err != nil {
				visit(a.index, Contact{}, a.err)
				active--
				continue
			}
			go func() {
				contact, err := t.contact(ctx, a.held, tour)
				if returns[a.index]++; errors.Is(err, errWayLost) && returns[a.index] < maxReturns {
					t.lose(a.held, err)
					ask(a.index)
					return
				}
				visit(a.index, contact, err)
				if contact.Stream != nil {
					contact.Stream.Close(nil)
				}
				t.release(a.held)
				finished <- struct{}{}
			}()
		}
	}
}

// Forgive gives the parents that were down another chance.
func (t *Tree) Forgive() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.pools {
		p.woken = false
	}
}

func (t *Tree) request(ctx context.Context, name string, r request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch m := t.members[name]; {
	case ctx.Err() != nil:
		r.refuse(context.Cause(ctx))
	case t.ctx.Err() != nil:
		r.refuse(ErrClosed)
	case m.held != nil:
		r.grant(m.held)
	default:
		m.waiting = append(m.waiting, r)
		t.reach(m)
	}
}

// withdraw refuses all that one visit is still waiting for.
func (t *Tree) withdraw(names []string, arrivals chan<- arrival, cause error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, name := range names {
		m := t.members[name]
		if m == nil {
			continue // HoldAnew has its answer already
		}
		if i := slices.IndexFunc(m.waiting, func(r request) bool { return r.arrivals == arrivals }); i >= 0 {
			m.waiting[i].refuse(cause)
			m.waiting = slices.Delete(m.waiting, i, i+1)
		}
	}
}

func (t *Tree) release(h *holding) {
	t.mu.Lock()
	defer t.mu.Unlock()
	h.visitors--
	t.dropIfUnused(h)
}

// describe returns the part of a Contact that all visits share.
func (h *holding) describe() Contact {
	contact := Contact{Target: h.member.Target, Direct: h.direct, Login: h.took}
	for p := h.above; p.held != nil; p = p.held.above {
		contact.Via = append(contact.Via, p.held.member.Name)
	}
	slices.Reverse(contact.Via)
	return contact
}

func (t *Tree) contact(ctx context.Context, h *holding, tour Tour) (Contact, error) {
	contact := h.describe()
	if h.direct != nil && !tour.Agentless {
		return Contact{}, errWayLost // it was begun for an earlier visit
	}
	if h.direct != nil {
		contact.Relogin = func(ctx context.Context) (connect.Direct, error) { return t.relogin(ctx, h.member) }
		return contact, nil
	}
	worker, err := t.worker(ctx, h)
	if err == nil {
		contact.Stream, err = worker.call(ctx, tour.Service)
	}
	return contact, err
}

func (t *Tree) relogin(ctx context.Context, m *member) (connect.Direct, error) {
	login, err := t.config.Connector.Login(ctx, m.Target)
	if err != nil {
		return nil, err
	}
	direct, ok := login.(connect.Direct)
	if !ok {
		login.Close()
		return nil, errors.New("the second login was refused")
	}
	return direct, nil
}

// worker returns the agent that does a node's work.
func (t *Tree) worker(ctx context.Context, h *holding) (_ *conn, err error) {
	if t.config.Elevate == nil {
		return h.conn, nil
	}
	select {
	case h.elevating <- struct{}{}:
		defer func() { <-h.elevating }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if h.elevated == nil || h.elevated.ctx.Err() != nil {
		h.elevated, err = t.delegate(ctx, h.conn, t.config.Elevate, h.member.Target, nil)
	}
	return h.elevated, err
}
