package deploy

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/link"
)

// stayStep is how often a holder that is done with its own work asks whether it may go.
const stayStep = 50 * time.Millisecond

// A Zone is the root's record of nodes that can probably reach each other: which of
// them run the agent, and which wait for it. It is safe for concurrent use.
type Zone struct {
	Source  Source
	Network string // as in package address

	mu     sync.Mutex // also guards its stocks, claims, holders and loans
	stocks map[string]*stock
	claims int
}

// A Claim is one login that is being made. It implements Peers, for one caller at a time.
type Claim struct {
	zone   *Zone
	sender any
	offer  *Offer // the latest

	stock    *stock     // nil until it asks
	turn     chan *loan // gives nil if the agent is to be sent
	canFetch bool
	misses   int
	sentAt   time.Time // zero unless the agent is being sent
}

// Claim notes that a login begins. sender tells apart the machines that make logins.
func (z *Zone) Claim(sender any) *Claim {
	z.mu.Lock()
	defer z.mu.Unlock()
	z.claims++
	return &Claim{zone: z, sender: sender}
}

func (z *Zone) stock(ctx context.Context, arch string) (*stock, error) {
	binary, err := z.Source.Describe(ctx, arch)
	if err != nil {
		return nil, err
	}
	z.mu.Lock()
	defer z.mu.Unlock()
	if z.stocks == nil {
		z.stocks = map[string]*stock{}
	}
	if z.stocks[arch] == nil {
		z.stocks[arch] = &stock{zone: z, size: binary.Size, idle: map[*Holder]bool{}, doubts: map[*loan]bool{}, sends: map[any]int{}}
	}
	return z.stocks[arch], nil
}

// Turn implements Peers.
func (c *Claim) Turn(ctx context.Context, need Need) (*Offer, error) {
	s, err := c.zone.stock(ctx, need.Arch)
	if err != nil {
		return nil, err
	}
	for {
		c.move(func() {
			c.stock, c.canFetch, c.turn = s, need.CanFetch, make(chan *loan, 1)
			s.waiting, s.wanted = append(s.waiting, c), true
			s.dispatch()
		})
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case l := <-c.turn:
			if l == nil {
				return nil, nil
			}
			if c.offer = l.begin(); c.offer != nil {
				return c.offer, nil
			}
		}
	}
}

// move gives back the claim's turn, if any, and takes its next step before others can have it.
func (c *Claim) move(next func()) {
	if c.offer != nil {
		c.offer.Settle(void)
	}
	c.zone.mu.Lock()
	defer c.zone.mu.Unlock()
	if s := c.stock; s != nil {
		defer s.dispatch()
		s.waiting = slices.DeleteFunc(s.waiting, func(other *Claim) bool { return other == c })
		s.endSend(c)
		select {
		case l := <-c.turn: // it came too late
			if l != nil {
				l.conclude(void)
			}
		default:
		}
	}
	next()
}

// End notes that the login gave no agent that could be lent.
func (c *Claim) End() { c.move(func() { c.zone.claims-- }) }

// Arrive ends the claim of a node that now runs the agent, and has it pass that on.
// open makes a stream to Lend there. The result is nil if the agent is none of the zone's.
func (c *Claim) Arrive(ctx context.Context, arch string, open func() (*link.Stream, error)) *Holder {
	s, err := c.zone.stock(ctx, arch)
	if err != nil {
		c.End()
		return nil
	}
	h, sentAt := &Holder{stock: s, open: open}, c.sentAt
	c.move(func() {
		if c.zone.claims--; !sentAt.IsZero() {
			s.timed(time.Since(sentAt))
		}
		h.retired = c.misses >= maxMisses // it is probably cut off from the others
		h.free()
		s.dispatch()
	})
	return h
}

// A Holder is a node that runs the agent. It lends it to one node at a time.
type Holder struct {
	stock         *stock
	open          func() (*link.Stream, error)
	busy, retired bool
}

func (h *Holder) free() {
	if h.busy = false; !h.retired {
		h.stock.idle[h] = true
	}
}

func (h *Holder) retire() {
	h.retired = true
	delete(h.stock.idle, h)
}

// Leave takes the holder out of use. Until ctx ends it first stays, for as long as it
// lends or logins are being made that may need it. It never waits for one to begin, beyond
// one step, so the descriptors that it holds cannot be what it is waiting for.
func (h *Holder) Leave(ctx context.Context) {
	s, z := h.stock, h.stock.zone
	z.mu.Lock()
	defer z.mu.Unlock()
	s.staying++
	for first := true; ctx.Err() == nil; first = false {
		room := min(z.claims, 1) // while all had it cached, one is enough to start from
		if s.wanted {
			if room = z.claims; first {
				room++ // the login that takes this one's place may not have begun
			}
		}
		if !h.busy && (h.retired || s.staying > room) {
			break
		}
		z.mu.Unlock()
		select {
		case <-ctx.Done():
		case <-time.After(stayStep):
		}
		z.mu.Lock()
	}
	s.staying--
	h.retire()
}
