package swarm

import (
	"cmp"
	"slices"
	"time"
)

const (
	// linger is how long the end of a chain waits for members that are yet to come.
	linger = 2 * time.Second
	// Courtesy is how long an open conductor keeps a member for the sake of its follower.
	Courtesy = 500 * time.Millisecond
)

// A chain has the members that serve, from the fastest to the slowest, and then those
// that do not. Every member's source comes before it.
type chain struct {
	members   []*Member
	began     time.Time
	nextTrial time.Duration
}

// link sorts a chain, gives new orders where the source has changed, and releases
// members that nobody needs.
func (c *Conductor) link(ch *chain) {
	ch.members = slices.DeleteFunc(ch.members, func(m *Member) bool {
		if c.open && !m.left && m.done() && time.Since(m.finished) >= Courtesy {
			m.release()
		}
		return m.left
	})
	serving := 0
	for _, m := range ch.members {
		if m.serving, m.followed = m.canServe(), false; m.serving {
			serving++
		} else {
			c.sendBack(m) // if it comes back, it is behind the others
		}
	}
	slices.SortFunc(ch.members, func(a, b *Member) int {
		return cmp.Or(cmp.Compare(b.precedence(), a.precedence()), a.turn-b.turn)
	})
	var previous, lastFast *Member
	fast := 0
	for _, m := range ch.members[:serving] {
		m.follow(previous)
		if previous = m; m.speed == ch.members[0].speed {
			lastFast, fast = m, fast+1
		}
	}
	attach(ch.members[serving:], ch.members[:fast], lastFast)
	ch.members = slices.DeleteFunc(ch.members, func(m *Member) bool {
		if !m.done() || m.followed || m == lastFast && c.coming > 0 && time.Since(m.finished) < linger {
			return false
		}
		m.release()
		return true
	})
}

func (m *Member) release() {
	m.left = true
	close(m.released)
}

// attach finds sources for members that serve nobody: one each if there are enough
// with nothing else to do, and otherwise a shared one.
func attach(leaves, sources []*Member, shared *Member) {
	var waiting []*Member
	for _, m := range leaves {
		switch own := m.source; {
		case m.done():
		case m.cutOff():
			m.follow(nil)
		case own != nil && !own.left && own.serving && own.speed == shared.speed && !own.followed:
			m.follow(own)
		default:
			waiting = append(waiting, m)
		}
	}
	for _, m := range waiting {
		for len(sources) > 0 && sources[0].followed {
			sources = sources[1:]
		}
		if len(sources) > 0 {
			m.follow(sources[0])
		} else {
			m.follow(shared)
		}
	}
}

func (m *Member) follow(source *Member) {
	if m.done() {
		return
	}
	if !m.silent() && (source != m.source || !m.ordered) {
		m.order(source)
	}
	if source != nil {
		source.followed = true
	}
}
