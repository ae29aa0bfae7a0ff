package transfer

import "sync"

// A Meter counts the bytes that each node has to go. It is safe for concurrent use.
type Meter struct {
	mu       sync.Mutex
	nodes    []metered
	expected int64 // of a node that has not begun
	known    bool
}

type metered struct {
	total, left  int64
	begun, ended bool
}

// A Reading sums up all nodes.
type Reading struct {
	// Known is false while the sources are still being read.
	Known        bool
	Bytes, Total int64
	Ended        int
	// Slowest is the rank that has most left, and Share how far it is, from 0 to 1.
	Slowest int
	Share   float64
}

// NewMeter returns a meter for so many nodes.
func NewMeter(nodes int) *Meter { return &Meter{nodes: make([]metered, nodes)} }

func (m *Meter) change(update func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	update()
}

func (m *Meter) expect(size int64) { m.change(func() { m.expected, m.known = size, true }) }

func (m *Meter) begin(rank int, total int64) {
	m.change(func() { m.nodes[rank], m.known = metered{total: total, left: total, begun: true}, true })
}

func (m *Meter) advance(rank int, left int64) {
	m.change(func() {
		if n := &m.nodes[rank]; !n.ended {
			n.left = min(max(left, 0), n.left)
		}
	})
}

// End says that a node has all its data, or will get no more.
func (m *Meter) End(rank int, whole bool) {
	m.change(func() {
		n := &m.nodes[rank]
		if !whole {
			n.total -= n.left
		}
		n.left, n.begun, n.ended = 0, true, true
	})
}

// Read sums up.
func (m *Meter) Read() Reading {
	m.mu.Lock()
	defer m.mu.Unlock()
	r, most := Reading{Known: m.known}, int64(-1)
	for rank, n := range m.nodes {
		if !n.begun {
			n.total, n.left = m.expected, m.expected
		}
		r.Bytes, r.Total = r.Bytes+n.total-n.left, r.Total+n.total
		if n.ended {
			r.Ended++
		} else if n.left > most {
			most, r.Slowest, r.Share = n.left, rank, float64(n.total-n.left)/float64(max(n.total, 1))
		}
	}
	return r
}
