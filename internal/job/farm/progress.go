package farm

import (
	"maps"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
)

// Progress counts tasks.
type Progress struct {
	Skipped, Waiting, Running int
	Ended                     map[cluster.State]int
	// Listed says that the whole list has been read.
	Listed bool
	// Left is an estimate of the time that the rest takes, or zero if there is none.
	Left time.Duration
}

// Total is the number of tasks that are known.
func (p Progress) Total() int {
	total := p.Skipped + p.Waiting + p.Running
	for _, count := range p.Ended {
		total += count
	}
	return total
}

// Progress may be called at any time.
func (f *Farm) Progress() (p Progress) {
	p.Waiting, p.Listed = f.queue.waiting()
	f.meter.describe(&p)
	return p
}

// A meter keeps the figures for Progress.
type meter struct {
	mu             sync.Mutex
	skipped        int
	ended          map[cluster.State]int
	slots, running int
	at             time.Time
	underWay       time.Duration // what the running tasks had taken by then, together
	timed          int
	taken          time.Duration // by the timed tasks, together
}

// lock brings underWay up to date.
func (m *meter) lock() (unlock func()) {
	m.mu.Lock()
	now := time.Now()
	m.underWay, m.at = m.underWay+time.Duration(m.running)*now.Sub(m.at), now
	return m.mu.Unlock
}

func (m *meter) skip() {
	defer m.lock()()
	m.skipped++
}

func (m *meter) addSlots(count int) {
	defer m.lock()()
	m.slots += count
}

func (m *meter) begin() time.Time {
	defer m.lock()()
	m.running++
	return m.at
}

func (m *meter) end(began time.Time, ran bool) time.Duration {
	defer m.lock()()
	took := m.at.Sub(began)
	m.running, m.underWay = m.running-1, m.underWay-took
	if ran {
		m.timed, m.taken = m.timed+1, m.taken+took
	}
	return took
}

func (m *meter) count(r Result) {
	defer m.lock()()
	if m.ended == nil {
		m.ended = map[cluster.State]int{}
	}
	m.ended[r.State]++
}

// describe supposes that the remaining tasks are like those that have ended.
func (m *meter) describe(p *Progress) {
	defer m.lock()()
	p.Skipped, p.Running, p.Ended = m.skipped, m.running, maps.Clone(m.ended)
	remaining := p.Waiting + p.Running
	if lanes := min(m.slots, remaining); p.Listed && m.timed > 0 && lanes > 0 {
		mean := float64(m.taken) / float64(m.timed)
		work := float64(p.Waiting)*mean + max(float64(p.Running)*mean-float64(m.underWay), 0)
		p.Left = time.Duration(min(work/float64(lanes), 1<<62))
	}
}
