package swarm

import (
	"math"
	"slices"
	"time"
)

const (
	// A round of judging covers this many reports.
	roundReports = 3
	// A member that is not heard in this many rounds serves nobody until it is.
	silentRounds = 2
	// A member is slow if it takes data at less than this part of its source's rate.
	slowShare = 0.75
	// trialGain is the least time that must be left for a trial to be worth its cost.
	trialGain = 3 * time.Second
)

// A record is what has been seen of a member. Rates are in bytes a second.
type record struct {
	clock    time.Duration
	before   Report  // at the start of this round
	rate     float64 // in the last round
	best     float64
	bestSent float64 // to a follower
	speed    float64 // infinite until it is found slow
	steady   bool    // it has had one source for all of this round

	heard       bool
	quietRounds int
	unfit       bool // as a source
	strikes     int  // likewise

	// A move loses the piece that is under way, so one that is slow is judged ever more rarely.
	slowdowns, respite int

	accusers, accused []*Member
	serving, followed bool
}

// Report records a member's progress.
func (m *Member) Report(report Report) {
	m.conductor.mu.Lock()
	defer m.conductor.mu.Unlock()
	if m.heard = true; !m.done() {
		report.Wire = max(report.Wire, m.Wire) // rates must not be negative, whatever it says
		m.Progress, m.clock = report.Progress, report.Clock
	}
}

func (m *Member) silent() bool { return m.quietRounds >= silentRounds }

// cutOff is true if two failed connections point at this member. The origin serves it.
func (m *Member) cutOff() bool {
	strikes := min(len(m.accusers), 1)
	for _, other := range m.accused {
		if died := other.left && !other.done(); !died {
			strikes++
		}
	}
	return strikes >= 2
}

func (m *Member) canServe() bool {
	return m.Peer != nil && !m.unfit && !m.silent() && !m.cutOff() &&
		!slices.ContainsFunc(m.accusers, func(accuser *Member) bool { return !accuser.cutOff() })
}

func (m *Member) precedence() float64 {
	if !m.serving {
		return math.Inf(-1)
	}
	return m.speed
}

// watch counts rounds and not time, so that a pause of this process blames nobody.
func (c *Conductor) watch() {
	rounds := time.NewTicker(roundReports * c.ReportInterval())
	defer rounds.Stop()
	for {
		select {
		case <-c.closed:
			return
		case <-rounds.C:
		}
		c.change(func() {
			for _, chains := range c.zones {
				for _, each := range chains {
					c.judge(each)
				}
			}
		})
	}
}

// judge moves back members that hold up their followers. That costs little even when
// it is wrong, since a member has all that those behind it have.
func (c *Conductor) judge(ch *chain) {
	for _, m := range ch.members {
		if m.quietRounds++; m.heard {
			m.quietRounds = 0
		}
		if span := m.clock - m.before.Clock; span > 0 && !m.done() {
			m.rate = float64(m.Wire-m.before.Wire) / span.Seconds()
			m.best, m.speed = max(m.best, m.rate), max(m.speed, m.rate)
			if m.steady && m.source != nil {
				m.source.bestSent = max(m.source.bestSent, m.rate)
			}
		}
	}
	for _, m := range ch.members {
		if m.respite--; m.respite < 0 && m.serving && m.steady && m.heard && !m.done() && m.hadSupply() {
			c.judgeRate(m)
		}
	}
	for _, m := range ch.members {
		m.before, m.heard, m.steady = Report{m.Progress, m.clock}, false, m.clock > 0
	}
}

// hadSupply tells whether the source was ahead all through the round.
func (m *Member) hadSupply() bool {
	return m.source == nil || m.source.heard && m.source.before.Position > m.Position
}

func (c *Conductor) judgeRate(m *Member) {
	var possible float64
	if m.source != nil && m.source.done() {
		possible = m.source.best
	} else if m.source != nil {
		possible = m.source.rate
	}
	switch age := time.Since(m.chain.began); {
	case m.source != nil && (m.rate <= 0 || m.rate < slowShare*possible):
		c.slowDown(m, possible)
	case possible > 0:
		m.source.strikes = 0
	case m.followed && age >= m.chain.nextTrial && float64(m.Left) > m.rate*(trialGain+2*age).Seconds():
		// There is no rate to compare with, so the next member gets a try in its place.
		m.chain.nextTrial = age * 3 / 2
		c.sendBack(m)
		// If its followers could never take its place, they are taken away from it.
		m.unfit = !slices.ContainsFunc(m.chain.members, func(other *Member) bool {
			return other.source == m && other.serving && other.speed == m.speed && !other.done()
		})
	}
}

// slowDown deals with a slow connection. The follower goes back, but the source may be
// the one that cannot send: it gets a strike unless both have shown otherwise.
func (c *Conductor) slowDown(m *Member, possible float64) {
	if math.IsInf(m.speed, 1) || m.source.bestSent < slowShare*possible {
		m.source.strikes++
		m.source.unfit = m.source.unfit || m.source.strikes >= 2
	}
	m.speed, m.respite, m.slowdowns = m.rate, 1<<m.slowdowns-1, min(m.slowdowns+1, 10)
	c.sendBack(m)
}
