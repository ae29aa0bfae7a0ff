package tree

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
)

// maxFailures is how many parents try a node before it is unreachable.
const maxFailures = 2

// A holding is a login that the tree holds.
type holding struct {
	*conn
	member *member
	above  *parent
	took   time.Duration
	unlink func() bool // from the tree's Close

	elevating chan struct{} // guards elevated
	elevated  *conn

	// Tree.mu guards the rest.
	asParent *parent
	kept     bool // also while nobody visits
	spare    bool // kept only while it has visitors or children
	visitors int
	children int
}

// A failure is one parent's.
type failure struct {
	through string // empty for the root
	err     error
}

// login makes one attempt and, if that works, arranges for its end.
func (t *Tree) login(m *member, parent *parent, needAgent bool) {
	began := time.Now()
	c, err := t.connect(t.ctx, m.Member, parent.held, needAgent)

	t.mu.Lock()
	parent.active--
	parent.files += loginFiles
	if err != nil {
		t.failed(m, parent, err)
		if t.offer(parent); parent.held != nil {
			t.dropIfUnused(parent.held)
		}
		t.mu.Unlock()
		return
	}
	h := &holding{conn: c, member: m, above: parent, took: time.Since(began), elevating: make(chan struct{}, 1)}
	// No goroutine waits for the end, least of all this one, whose stack the handshake has grown.
	t.logins.Add(1)
	context.AfterFunc(c.ctx, func() { t.lose(h, context.Cause(c.ctx)) })
	h.unlink = context.AfterFunc(t.ctx, func() { t.lose(h, context.Cause(t.ctx)) })
	t.arrived(h)
	t.offer(parent)
	t.mu.Unlock()
}

func (t *Tree) logOut(h *holding) {
	defer t.logins.Done()
	h.unlink()
	h.close()

	t.mu.Lock()
	defer t.mu.Unlock()
	h.above.files += h.cost.Holds
	if h.kept {
		h.above.keepable += h.cost.Holds
	}
	t.offer(h.above)
}

func (t *Tree) arrived(h *holding) {
	m, parent := h.member, h.above
	parent.files -= h.cost.Holds
	if h.kept = (len(m.serves) > 0 || !t.config.OneOff) && parent.keepable >= h.cost.Holds; h.kept {
		parent.keepable -= h.cost.Holds
	}
	m.held, h.spare = h, m.lent && !m.wanted
	if parent.held != nil {
		parent.held.children++
	}
	for _, r := range m.waiting {
		r.grant(h)
	}
	m.waiting = nil
	if len(m.serves) > 0 && h.kept && h.cost.Offers >= loginFiles {
		floor := sharedFloor
		if m.Relay || m.isGateway {
			floor = namedFloor
		}
		h.asParent = newParent(h, h.cost.Offers, floor, m.serves)
		t.offer(h.asParent)
	}
	m.lastErr = errNoFiles // should it turn out to be of no use as a gateway
	t.dropIfUnused(h)
	t.move(m, nil)
}

var errNoFiles = errors.New("too few files may be open; raise ulimit -n")

func (t *Tree) dropIfUnused(h *holding) {
	relaying := h.children > 0 || h.asParent != nil && h.asParent.active > 0
	if h.visitors == 0 && (!h.kept || h.spare && !relaying) {
		t.forget(h, errNoFiles)
	}
}

func (t *Tree) lose(h *holding, cause error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.forget(h, cause)
}

// forget takes a login out of use and has it closed.
func (t *Tree) forget(h *holding, cause error) {
	if h.member.held != h {
		return
	}
	h.member.held, h.member.lastErr = nil, cause
	go t.logOut(h)
	if parent := h.asParent; parent != nil {
		parent.lost = true
		for _, p := range parent.pools {
			p.live--
			p.woken = p.woken && !h.spare // it may be needed again, and has not failed
		}
		t.offer(parent)
	}
	if above := h.above.held; above != nil {
		above.children--
		t.dropIfUnused(above)
	}
}

func (t *Tree) failed(m *member, parent *parent, err error) {
	if errors.Is(err, errWayLost) {
		t.forget(parent.held, err)
		t.enqueue(m, m.queue)
		return
	}
	f := failure{err: err}
	switch {
	case len(m.Gateways) > 0:
		f.through = parent.held.member.Name
	case parent.held != nil:
		f.through = "a relay" // unnamed, so that equal causes fold
	}
	m.failures = append(m.failures, f)
	m.untried = slices.DeleteFunc(m.untried, func(p *pool) bool { return slices.Contains(parent.pools, p) })
	t.tryElsewhere(m, nil)
}

// tryElsewhere queues m for other parents or gives it up. why is said if nobody tried it.
func (t *Tree) tryElsewhere(m *member, why error) {
	switch {
	case len(m.untried) > 0 && len(m.failures) > 0 && len(m.failures) < maxFailures:
		next := m.untried[0]
		m.untried = m.untried[1:]
		t.enqueue(m, next)
	case len(m.failures) > 0:
		t.giveUp(m, explain(m.failures))
	default:
		t.giveUp(m, why)
	}
}

func (t *Tree) giveUp(m *member, err error) {
	for _, r := range m.waiting {
		r.refuse(err)
	}
	m.waiting, m.lastErr = nil, err
	t.move(m, nil)
}

// explain tells what each parent found, unless they agree.
func explain(failures []failure) error {
	slices.SortFunc(failures, func(a, b failure) int { return strings.Compare(a.through, b.through) })
	first, last := failures[0], failures[len(failures)-1]
	switch {
	case first.through == "" && (first.err.Error() == last.err.Error() || errors.Is(last.err, connect.ErrRootOnly)):
		return first.err
	case len(failures) == 1:
		return first.describe()
	}
	return fmt.Errorf("%w; %w", first.describe(), last.describe())
}

func (f failure) describe() error {
	if f.through == "" {
		return f.err
	}
	return fmt.Errorf("through %s: %w", f.through, f.err)
}
