package mp

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/huddle-hpc/huddle/mp/internal/wire"
)

// redial is how long a rank that was declined waits for the other's call, before it asks whether that one still lives.
const redial = time.Second

func (e *engine) connect(p *peer) {
	if p.rank == e.rank {
		p.link, e.shared = wire.Loop(), append(e.shared, p)
		return
	}
	p.dialing = true
	e.tasks.Go(func() {
		for {
			link, err := e.port.Dial(e.life, p.rank, e.cards[p.rank])
			e.mu.Lock()
			called := p.admitted
			e.mu.Unlock()
			if err != nil && called {
				return
			}
			if !errors.Is(err, wire.ErrDeclined) {
				e.Adopt(p.rank, link, err)
				return
			}
			select {
			case <-time.After(redial):
			case <-e.life.Done():
				return
			}
		}
	})
}

// Admit lets the lower rank's call win when two call each other at once.
func (e *engine) Admit(rank int) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if rank < 0 || rank >= len(e.peers) || rank == e.rank {
		return false
	}
	p := e.peers[rank]
	if p == nil {
		p = e.meet(rank)
	}
	if p.admitted || p.link != nil || p.gone || p.dialing && e.rank < rank {
		return false
	}
	p.admitted = true
	return true
}

// Adopt takes the outcome of making a link.
func (e *engine) Adopt(rank int, link wire.Link, err error) {
	e.enter()
	defer e.mu.Unlock()
	if err == nil {
		if err = e.life.Err(); err == nil {
			err = e.poller.Add(link, rank)
		}
		if err != nil {
			link.Close()
		}
	}
	p := e.peers[rank]
	switch {
	case e.life.Err() != nil:
	case err != nil:
		if e.unreachable(rank, err); rank != e.rank {
			p.gone = true
		}
	default:
		if p.link = link; link.Shared() {
			e.shared = append(e.shared, p)
		} else {
			e.remote++
		}
		e.flush(p)
	}
	e.announce()
}

// Watches reports whether a rank is next to this one in a binomial tree. Its links are made
// at the start, so that every death is seen by someone, and its news has a way to all.
func (e *engine) Watches(rank int) bool {
	child := max(rank, e.rank)
	return rank != e.rank && child&(child-1) == min(rank, e.rank)
}

func (e *engine) checkLinks() {
	for _, p := range e.known {
		if p.link != nil {
			p.link.Check()
			e.read(p)
		}
	}
}

// lose closes a link that has ended.
func (e *engine) lose(p *peer, why error) {
	if !p.link.Shared() {
		e.remote--
	}
	e.shared = slices.DeleteFunc(e.shared, func(other *peer) bool { return other == p })
	p.link.Close()
	if p.link, p.gone = nil, true; !p.saidBye {
		e.blame(p.rank, "is dead: "+why.Error())
	}
}

func (e *engine) unreachable(rank int, why error) {
	if errors.Is(why, syscall.EMFILE) || errors.Is(why, syscall.ENOMEM) {
		e.fail(&RankError{e.rank, "cannot make another connection: " + why.Error()})
	} else {
		e.blame(rank, fmt.Sprintf("is dead, or rank %d cannot reach it: %v", e.rank, why))
	}
}

// blame fails the job because a rank is gone. A neighbour in the tree would have said why. Any other
// may only have left a job that had failed already, so the news of that gets time to come first.
func (e *engine) blame(rank int, cause string) {
	if e.Watches(rank) || e.failure != nil {
		e.fail(&RankError{rank, cause})
		return
	}
	time.AfterFunc(e.grace(), func() {
		e.enter()
		defer e.mu.Unlock()
		e.fail(&RankError{rank, cause})
	})
}
