package tree

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// All of this file runs under Tree.mu, except where it takes it.

// A pool is a queue of nodes, and the parents that may take from it.
type pool struct {
	queue              []*member
	ready              []*parent // those that may have room, served in turn
	live               int       // parents that are up
	coming             int       // parents that are being reached
	named              []*member // parents to reach as soon as there is work
	woken, dispatching bool
}

// A parent is the root or a relay, as the queue sees it.
type parent struct {
	held   *holding // nil for the root
	pools  []*pool
	listed []bool // whether it is in each pool's ready list
	lost   bool

	floor, allowed, active int // logins
	files, keepable        int // descriptors: free, and not yet promised to lasting logins
	reporting              bool
}

func newParent(held *holding, files, floor int, pools []*pool) *parent {
	for _, p := range pools {
		p.live++
	}
	// Some descriptors always stay free, so that any number of nodes can take turns.
	keepable := files - max(files/4, loginFiles)
	return &parent{held: held, pools: pools, listed: make([]bool, len(pools)), floor: floor, allowed: floor, files: files, keepable: keepable}
}

func (p *parent) hasRoom() bool { return !p.lost && p.active < p.allowed && p.files >= loginFiles }

// reach begins a login to m, unless it is up or on its way.
func (t *Tree) reach(m *member) {
	if m.held == nil && m.queue == nil {
		m.untried, m.failures = slices.Clone(m.others), nil
		t.enqueue(m, m.first)
	}
}

func (t *Tree) enqueue(m *member, p *pool) {
	t.move(m, p)
	if !p.woken {
		p.woken = true
		for _, parent := range p.named {
			parent.wanted = true
			t.reach(parent)
		}
	}
	p.queue = append(p.queue, m)
	t.dispatch(p)
}

// move records which pool m is waiting in, if any, and so whose parent it may become.
func (t *Tree) move(m *member, to *pool) {
	// A relay that itself waits for a relay gives no hope to others.
	promises := func(p *pool) int {
		if p == nil || p == t.relaysOnly {
			return 0
		}
		return 1
	}
	change := promises(to) - promises(m.queue)
	m.queue = to
	for _, p := range m.serves {
		if p.coming += change; change < 0 {
			t.dispatch(p)
		}
	}
}

// dispatch hands queued nodes to parents with room, or fails them if none can come.
func (t *Tree) dispatch(p *pool) {
	if p.dispatching {
		return // the loop further up the stack will see what has changed
	}
	p.dispatching = true
	defer func() { p.dispatching = false }()
	for len(p.queue) > 0 {
		m := p.queue[0]
		switch {
		case t.ctx.Err() != nil:
			p.queue = p.queue[1:]
			t.giveUp(m, context.Cause(t.ctx))
		case len(m.waiting) == 0 && !m.wanted:
			p.queue = p.queue[1:]
			t.move(m, nil)
		case p.live == 0 && p.coming == 0:
			p.queue = p.queue[1:]
			t.tryElsewhere(m, p.whyNoParent())
		case len(p.ready) == 0:
			return
		default:
			parent := p.ready[0]
			p.ready = p.ready[1:]
			if !parent.hasRoom() {
				parent.listed[slices.Index(parent.pools, p)] = false
				continue
			}
			p.queue, p.ready = p.queue[1:], append(p.ready, parent)
			t.assign(m, parent)
		}
	}
}

func (p *pool) whyNoParent() error {
	if len(p.named) == 0 {
		return errors.New("no relay is up")
	}
	gateway := p.named[0]
	if len(p.named) > 1 {
		return fmt.Errorf("all %d gateways are down; %s: %w", len(p.named), gateway.Name, gateway.lastErr)
	}
	return fmt.Errorf("gateway %s is down: %w", gateway.Name, gateway.lastErr)
}

// offer says that a parent may have room.
func (t *Tree) offer(parent *parent) {
	// Later pools are the more particular: their nodes have fewer parents to wait for.
	for i, p := range slices.Backward(parent.pools) {
		if parent.hasRoom() && !parent.listed[i] {
			parent.listed[i] = true
			p.ready = append(p.ready, parent)
		}
		t.dispatch(p)
	}
}

func (t *Tree) resize(parent *parent, now appetite) {
	t.mu.Lock()
	defer t.mu.Unlock()
	parent.allowed = now.allows(parent.floor)
	t.offer(parent)
}

func (t *Tree) assign(m *member, parent *parent) {
	parent.active++
	parent.files -= loginFiles
	needAgent := !t.config.OneOff || t.config.Elevate != nil || len(m.serves) > 0 ||
		slices.ContainsFunc(m.waiting, func(r request) bool { return r.needsAgent })
	t.logins.Go(func() { t.login(m, parent, needAgent) })
	if parent.held != nil && parent.active >= parent.allowed && !parent.reporting {
		parent.reporting = true
		go t.followWindow(parent)
	}
}

// followWindow listens to a relay once its first window has filled.
func (t *Tree) followWindow(parent *parent) {
	stream, err := parent.held.open(address{Service: windowService})
	if err != nil {
		return
	}
	defer stream.Close(nil)
	for now := (appetite{}); stream.RecvJSON(kindWindow, &now) == nil; {
		t.resize(parent, now)
	}
}
