package deploy

import (
	"slices"
	"time"
)

const (
	// maxMisses is how many peers a node tries. The second is tried only where some fetch has worked.
	maxMisses = 2
	// At maxDoubts, peers count as blocked. They get another chance after the pardon.
	maxDoubts, pardon = 4, time.Minute
	// maxSends is how many copies one machine sends at once.
	maxSends = 32
	// Up to maxSeeds copies are sent while holders are busy, if a copy is quick: each saves
	// a part of a round, and a slow one would outlast all rounds.
	maxSeeds, quickCopy = 3, 1500 * time.Millisecond
	// If the only copy on its way takes this long, its node may be what is slow, so another is sent.
	hedge = 3 * time.Second
	// guessedCopy is the time that a copy is expected to take until one has been timed.
	guessedCopy = 4 * time.Second
)

// A stock decides who gets one architecture's agent from whom. Each holder serves one
// node at a time and at its full speed, so the holders double in each round. A node
// only ever waits for a copy that is on its way. All of it runs under the zone's lock.
type stock struct {
	zone *Zone
	size int64

	idle    map[*Holder]bool
	waiting []*Claim
	wanted  bool // some node has asked
	staying int  // holders that are waiting to leave

	working   int            // loans that make progress
	doubts    map[*loan]bool // loans begun since the last success, that failed or stand still
	lastDoubt time.Time
	successes int

	sends         map[any]int // on their way, by sender
	sending, sent int
	hedgeAt       time.Time
	times         []time.Duration // of the latest copies
}

func (s *stock) dispatch() {
	if len(s.doubts) > 0 && time.Since(s.lastDoubt) > pardon {
		clear(s.doubts)
	}
	s.waiting = slices.DeleteFunc(s.waiting, s.serve)
}

// serve gives c its turn, unless it has to wait.
func (s *stock) serve(c *Claim) bool {
	fetches := c.canFetch && (c.misses == 0 || s.successes > 0 && c.misses < maxMisses)
	blocked := len(s.doubts) >= maxDoubts
	if fetches && !blocked {
		for h := range s.idle {
			c.turn <- s.lend(h, c)
			return true
		}
	}
	if s.sends[c.sender] >= maxSends || fetches && !s.needsSending(blocked) {
		return false
	}
	c.sentAt = time.Now()
	s.sends[c.sender]++
	s.sending++
	s.sent++
	// Each hedge waits four times as long, in case it is the sender that is slow.
	wait := hedge << (2 * min(s.sending-1, 3))
	s.hedgeAt = c.sentAt.Add(wait)
	time.AfterFunc(wait, func() { s.change(func() {}) })
	c.turn <- nil
	return true
}

func (s *stock) needsSending(blocked bool) bool {
	if s.working > 0 {
		return s.sending == 0 && s.sent < maxSeeds && s.usualTime() < quickCopy
	}
	return blocked || s.sending == 0 || !time.Now().Before(s.hedgeAt)
}

func (s *stock) endSend(c *Claim) {
	if c.sentAt.IsZero() {
		return
	}
	c.sentAt = time.Time{}
	s.sending--
	if s.sends[c.sender]--; s.sends[c.sender] == 0 {
		delete(s.sends, c.sender)
	}
}

// change takes the lock, and hands out the turns that the update makes possible.
func (s *stock) change(update func()) {
	s.zone.mu.Lock()
	defer s.zone.mu.Unlock()
	update()
	s.dispatch()
}

func (s *stock) timed(took time.Duration) {
	s.times = append(s.times[max(0, len(s.times)-8):], took)
}

func (s *stock) usualTime() time.Duration {
	if len(s.times) == 0 {
		return guessedCopy
	}
	return slices.Sorted(slices.Values(s.times))[(len(s.times)-1)/2]
}
