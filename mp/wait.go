package mp

import (
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/huddle-hpc/huddle/mp/internal/wire"
)

const (
	// With nothing arriving, a call spins for so long, then offers its core to others between looks, and then sleeps.
	spinTime  = 100 * time.Microsecond
	yieldTime = 2 * time.Millisecond
	// A process that computes keeps an offered core for its whole time slice, but gives way to one
	// that wakes. So if two offers within patience last longYield, calls sleep instead, for shyTime.
	longYield = time.Millisecond
	patience  = 8
	shyTime   = 100 * time.Millisecond
	// glance is once in how many looks a call also serves the peers that it does not wait for.
	glance = 32
)

var epoch = time.Now()

// waiters is what an engine knows of the goroutines that wait for it.
type waiters struct {
	spinners  int
	sleepers  []*transfer
	woke      bool // a sleeper was woken, and may need this thread
	active    bool // a call was made since the background last looked
	dozing    bool // the background sleeps in the poller
	oneThread bool // Go runs one goroutine at a time
	crowded   bool // ranks outnumber their cores
	many      bool // the rank has had more to attend to than one call
	blocked   bool // a call has put its thread to sleep
	grudge    int
	shyUntil  time.Duration
	kick      chan struct{}
}

// poll moves what can be moved on all links. With bells, it also attends to the sockets of those in memory.
func (e *engine) poll(bells bool) bool {
	moved := e.flushStalled()
	if bells || e.remote > 0 {
		for _, event := range e.poller.Ready() {
			if p := e.peers[event.Fd]; p.link != nil {
				p.link.Heed()
				moved = e.read(p) || moved
			}
		}
	}
	for i := 0; i < len(e.shared); i++ { // reading may shorten the list
		moved = e.read(e.shared[i]) || moved
	}
	return moved
}

// wait returns when a transfer has ended, one way or another. It lets go of mu meanwhile.
func (e *engine) wait(ctx context.Context, t *transfer) error {
	if t.stage == done {
		return t.err
	}
	e.spinners++
	e.many = e.many || e.spinners > 1 || len(e.sleepers) > 0 || len(e.windows) > 0
	var news int
	var idleSince, idle time.Duration
	for look := 1; t.stage != done; look++ {
		if news != e.news {
			news = e.news
			if err := e.hopeless(t); err != nil {
				e.abandon(t, err)
				break
			}
		}
		moved := e.advance(t, look%glance == 0 || look == 1 && e.many)
		if t.stage == done {
			break
		}
		if moved {
			idleSince, idle = 0, 0
		}
		yielding := e.crowded || idle > spinTime
		if look%glance == 0 || t.patient || yielding {
			if err := e.refusal(ctx); err != nil {
				e.abandon(t, err)
				break
			}
			if now := time.Since(epoch); idleSince == 0 {
				idleSince = now
			} else {
				idle = now - idleSince
			}
		}
		switch shy := yielding && idleSince+idle < e.shyUntil; {
		case moved || news != e.news:
			if look%glance == 0 {
				e.pause(false)
			}
		case idle > yieldTime || t.patient || t.peer != nil && t.peer.link == nil || shy && !e.mayBlock(t):
			e.park(ctx, t)
			look, idleSince, idle = glance-1, 0, 0
		case shy:
			if e.block(t) {
				idleSince, idle = 0, 0
			}
		default:
			e.woke = e.woke || e.oneThread && look%glance == 0 // any goroutine may, and a turn costs little
			e.pause(yielding)
		}
	}
	e.spinners--
	return t.err
}

// advance moves what a transfer waits for or, with all, whatever can be moved.
func (e *engine) advance(t *transfer, all bool) (moved bool) {
	switch {
	case t.stage == meeting && e.board.Ended(t.round):
		t.stage = done
		return true
	case all || len(e.pending) > 0 || t.peer == nil && t.stage != meeting:
		return e.poll(false)
	}
	moved = e.flushStalled()
	return t.stage != done && t.peer != nil && e.read(t.peer) || moved
}

// pause lets others have mu and, if they may need it, the thread. With yield, it offers the core too.
func (e *engine) pause(yield bool) {
	goroutines := e.woke || e.spinners > 1 || e.together != nil || yield && !e.crowded
	e.woke = false
	e.mu.Unlock()
	if goroutines {
		runtime.Gosched()
	}
	for turn := 0; turn < glance && e.knocking.Load() > 0; turn++ {
		runtime.Gosched()
	}
	if !yield {
		e.mu.Lock()
		return
	}
	began := time.Since(epoch)
	wire.Yield()
	back := time.Since(epoch)
	e.mu.Lock()
	if back-began < longYield {
		e.grudge = max(e.grudge-1, 0)
	} else if e.grudge += patience; e.grudge > patience {
		e.grudge, e.shyUntil = patience, max(e.shyUntil, back+shyTime)
	}
}

// mayBlock reports whether nothing else of this rank's would have to wait for the thread.
func (e *engine) mayBlock(t *transfer) bool {
	return e.crowded && !e.many && !e.woke && (t.stage != meeting || e.onlyWaitsFor(t))
}

func (e *engine) onlyWaitsFor(t *transfer) bool {
	return len(e.pending)+len(e.stalled) == 0 && (e.posted.first == nil || e.posted.first == t && t.next == nil)
}

// block puts the thread to sleep until a peer has written, or for a few milliseconds.
// It reports whether it read anything.
func (e *engine) block(t *transfer) (moved bool) {
	p := t.peer
	if t.stage == meeting {
		e.unlocked(e.board.Bed(t.round).Block)
		return false
	}
	if p != nil && p.link.Shared() && e.onlyWaitsFor(t) {
		bed := p.link.Bed()
		if moved = e.read(p); !moved {
			e.unlocked(bed.Block)
		}
		if p.link != nil {
			p.link.Rouse()
		}
		return moved
	}
	if e.askToBeWoken() {
		e.unlocked(e.poller.Block)
	}
	e.rouseLinks()
	return e.failure == nil && e.poll(true)
}

func (e *engine) unlocked(block func()) {
	e.blocked = true
	e.mu.Unlock()
	block()
	e.mu.Lock()
	e.blocked = false
}

// park sleeps until the transfer ends, there is news or ctx ends. The background takes over the links.
func (e *engine) park(ctx context.Context, t *transfer) {
	if t.stage == meeting {
		if e.board.Doze(e.rank); e.board.Ended(t.round) {
			return
		}
	}
	if t.wake == nil {
		t.wake = make(chan struct{}, 1)
	}
	t.endless = ctx.Done() == nil || ctx.Done() == e.roll.forEver
	t.parked, e.sleepers = true, append(e.sleepers, t)
	if e.spinners--; e.spinners == 0 {
		e.active = false
		signal(e.kick)
	}
	e.mu.Unlock()
	select {
	case <-t.wake:
	case <-ctx.Done():
	}
	e.enter()
	e.woke = false
	if e.spinners++; t.parked {
		e.unpark(t)
	}
	select {
	case <-t.wake:
	default:
	}
}

func (e *engine) unpark(t *transfer) {
	i := slices.Index(e.sleepers, t)
	e.sleepers = slices.Delete(e.sleepers, i, i+1)
	t.parked, e.woke, e.active = false, true, true
	signal(t.wake)
}

// announce has every waiter look again at whether it waits in vain.
func (e *engine) announce() {
	for e.news++; len(e.sleepers) > 0; {
		e.unpark(e.sleepers[len(e.sleepers)-1])
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// look is one turn of a wait, for a program that does its own waiting.
func (e *engine) look() {
	if e.failure == nil && !e.poll(false) {
		e.pause(e.crowded)
	}
}
