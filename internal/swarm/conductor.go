package swarm

import (
	"math"
	"slices"
	"sync"
	"time"
)

const (
	// Little is an amount that costs the origin less to send than to arrange.
	Little = 16 << 10
	// gathering is how long changes are collected, so that members that come
	// together are lined up by rank, and so by rack.
	gathering = 4 * time.Millisecond
)

// An Order tells a member where to fetch.
type Order struct {
	Serial int
	// From is nil for the origin.
	From *Peer
}

// A Report is a member's progress, at a time by its own clock.
type Report struct {
	Progress
	Clock time.Duration
}

// A Conductor runs at the origin, which holds all pieces. It lines members up in
// chains, the fastest first, in which each fetches from the one before it.
type Conductor struct {
	width  int
	open   bool
	closed chan struct{}

	mu       sync.Mutex
	coming   int
	arrived  []*Member
	zones    map[string][]*chain
	lastTurn int
	pending  bool // a call of arrange is on its way
}

// NewConductor expects so many calls of Join or Skip, and at most width members at once.
func NewConductor(members, width int) *Conductor {
	return (&Conductor{coming: members, width: width}).start()
}

// NewOpenConductor is for members that come at any time and have better things to do:
// one that has finished waits for no newcomer, and for its follower no longer than [Courtesy].
func NewOpenConductor() *Conductor { return (&Conductor{open: true}).start() }

func (c *Conductor) start() *Conductor {
	c.zones, c.closed = map[string][]*chain{}, make(chan struct{})
	go c.watch()
	return c
}

// Close stops the conductor.
func (c *Conductor) Close() { close(c.closed) }

// ReportInterval is how often each member must report.
func (c *Conductor) ReportInterval() time.Duration {
	return max(250*time.Millisecond, time.Duration(c.width)*100*time.Microsecond)
}

// A Candidate describes a holder that joins.
type Candidate struct {
	Rank int
	// Peer is nil if others cannot reach it.
	Peer *Peer
	// Zone names the members that are likely to reach each other.
	Zone string
	Progress
}

// A Member is the conductor's record of a holder. The conductor's lock guards it.
type Member struct {
	Candidate
	conductor *Conductor
	orders    chan Order
	released  chan struct{}

	chain    *chain
	turn     int     // its place among members of equal speed
	source   *Member // nil for the origin
	serial   int
	ordered  bool // its last order stands
	finished time.Time
	left     bool
	record
}

// Skip says that one member will not come.
func (c *Conductor) Skip() { c.change(func() { c.coming-- }) }

// Join adds a member, which must Leave in the end.
func (c *Conductor) Join(candidate Candidate) *Member {
	m := &Member{Candidate: candidate, conductor: c, orders: make(chan Order, 1), released: make(chan struct{})}
	m.speed, m.heard = math.Inf(1), true
	c.change(func() {
		c.coming--
		if m.Left > Little && (c.open || c.width > 1) {
			c.arrived = append(c.arrived, m)
			return
		}
		close(m.released)
		m.order(nil)
	})
	return m
}

// Orders gives the latest order.
func (m *Member) Orders() <-chan Order { return m.orders }

// Released is closed when nobody needs a member any more.
func (m *Member) Released() <-chan struct{} { return m.released }

// Finish says that a member wants nothing more.
func (m *Member) Finish() {
	m.conductor.change(func() { m.finished, m.Position, m.Left = time.Now(), math.MaxInt, 0 })
	if m.conductor.open {
		time.AfterFunc(Courtesy, func() { m.conductor.change(func() {}) })
	}
}

// Leave says that a member is gone.
func (m *Member) Leave() { m.conductor.change(func() { m.left = true }) }

// A Fault says why an order failed.
type Fault int

const (
	// NoFault means that the origin has withdrawn a piece.
	NoFault Fault = iota
	// ConnectionFault may lie with either end.
	ConnectionFault
	// SourceFault means that the source lacked a piece, or sent wrong bytes.
	SourceFault
)

// Complain says that an order failed, and asks for another. It reports whether the
// source was the origin, which is then tried again.
func (m *Member) Complain(serial int, fault Fault) (origin bool) {
	m.conductor.change(func() {
		if serial != m.serial || !m.ordered {
			return
		}
		switch m.ordered, origin = false, m.source == nil; {
		case origin:
			m.order(nil)
		case fault == SourceFault:
			m.source.unfit = true
		case fault == ConnectionFault:
			m.accused, m.source.accusers = append(m.accused, m.source), append(m.source.accusers, m)
		}
	})
	return origin
}

func (m *Member) done() bool { return !m.finished.IsZero() }

func (m *Member) order(source *Member) {
	m.serial++
	m.source, m.ordered, m.steady = source, true, false
	order := Order{Serial: m.serial}
	if source != nil {
		order.From = source.Peer
	}
	select {
	case <-m.orders:
	default:
	}
	m.orders <- order
}

func (c *Conductor) change(update func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	update()
	if !c.pending {
		c.pending = true
		time.AfterFunc(gathering, c.arrange)
	}
}

func (c *Conductor) arrange() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending = false
	slices.SortFunc(c.arrived, func(a, b *Member) int { return a.Rank - b.Rank })
	for _, m := range c.arrived {
		c.sendBack(m)
		m.chain = c.chainFor(m)
		if c.open {
			c.makeWay(m)
		}
		m.chain.members = append(m.chain.members, m)
	}
	c.arrived = nil
	for _, chains := range c.zones {
		for _, each := range chains {
			c.link(each)
		}
	}
}

// makeWay keeps a member that comes back with some pieces from waiting behind those with fewer.
func (c *Conductor) makeWay(m *Member) {
	if len(m.chain.members) == 0 {
		*m.chain = chain{began: time.Now()}
	}
	for _, other := range m.chain.members {
		if other.Position < m.Position {
			c.sendBack(other)
		}
	}
}

func (c *Conductor) sendBack(m *Member) {
	c.lastTurn++
	m.turn = c.lastTurn
}

// chainFor weighs the delay at each member of a chain against the origin's time for
// each further chain. Only small amounts, or very many members, get more than one.
func (c *Conductor) chainFor(m *Member) *chain {
	count := max(1, int(math.Sqrt(float64(c.width)*BlockSize/2/float64(max(m.Left, Little)))))
	if len(c.zones[m.Zone]) < count {
		fresh := &chain{began: time.Now()}
		c.zones[m.Zone] = append(c.zones[m.Zone], fresh)
		return fresh
	}
	return slices.MinFunc(c.zones[m.Zone][:count], func(a, b *chain) int { return len(a.members) - len(b.members) })
}
