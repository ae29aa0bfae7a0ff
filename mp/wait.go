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
	// glance is once in how many looks a call also serves the peers that it does not wait for.
	glance = 32
	// While the program makes calls, the background looks in only so often.
	minNap, maxNap = time.Millisecond, 8 * time.Millisecond
	checkEvery     = time.Second
)

var epoch = time.Now()

// waiters is what an engine knows of the goroutines that wait for it.
type waiters struct {
	spinners int
	sleepers []*transfer
	woke     bool // a sleeper was woken, and may need this thread
	active   bool // a call was made since the background last looked
	dozing   bool // the background sleeps in the poller
	kick     chan struct{}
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
		var moved bool
		if t.peer == nil || look%glance == 0 || len(e.pending) > 0 {
			moved = e.poll(false)
		} else {
			moved = e.flushStalled()
			moved = t.stage != done && e.read(t.peer) || moved
		}
		if t.stage == done {
			break
		}
		if moved {
			idleSince, idle = 0, 0
		}
		if look%glance == 0 || t.patient {
			if err := ctx.Err(); err != nil {
				e.abandon(t, err)
				break
			}
			if now := time.Since(epoch); idleSince == 0 {
				idleSince = now
			} else {
				idle = now - idleSince
			}
		}
		if !moved && news == e.news && (idle > yieldTime || t.patient || t.peer != nil && t.peer.link == nil) {
			e.park(ctx, t)
			look, idleSince, idle = glance-1, 0, 0
		} else if !moved || look%glance == 0 {
			e.pause(idle)
		}
	}
	e.spinners--
	return t.err
}

// pause lets others have mu and, if they may need it, the core.
func (e *engine) pause(idle time.Duration) {
	goroutines := e.woke || e.spinners > 1 || e.together != nil
	e.woke = false
	e.mu.Unlock()
	if goroutines || idle > spinTime && !e.crowded {
		runtime.Gosched()
	}
	if e.crowded && e.together == nil || idle > spinTime {
		wire.Yield()
	}
	e.mu.Lock()
}

// park sleeps until the transfer ends, there is news or ctx ends. The background takes over the links.
func (e *engine) park(ctx context.Context, t *transfer) {
	if t.wake == nil {
		t.wake = make(chan struct{}, 1)
	}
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

// background serves the links while no call does. It keeps out of the poller while calls
// are being made, since each message would then wake a thread for nothing.
func (e *engine) background() {
	nap, timer, checked := minNap, time.NewTimer(minNap), time.Now()
	e.mu.Lock()
	defer e.mu.Unlock()
	for e.life.Err() == nil {
		if time.Since(checked) >= checkEvery {
			checked = time.Now()
			e.checkLinks()
		}
		for e.poll(true) && e.spinners == 0 && e.life.Err() == nil {
			e.pause(0)
		}
		if !e.active && e.spinners == 0 {
			nap = minNap
			e.doze()
			continue
		}
		if nap = min(2*nap, maxNap); len(e.sleepers) > 0 || len(e.windows) > 0 || e.spinners == 0 {
			nap = minNap
		}
		e.active = false
		e.mu.Unlock()
		timer.Reset(nap)
		select {
		case <-timer.C:
		case <-e.kick:
		}
		e.mu.Lock()
	}
}

func (e *engine) doze() {
	for _, p := range e.known {
		if p.link != nil {
			p.link.Doze(p.isStalled)
		}
	}
	e.dozing = true
	stalled := len(e.stalled)
	// This last look is for what came before the peers could see that they must ring.
	if !e.poll(false) && len(e.stalled) == stalled && !e.active && e.life.Err() == nil {
		e.poller.Limit(time.Now().Add(checkEvery))
		e.mu.Unlock()
		e.poller.Sleep()
		e.mu.Lock()
	}
	if e.dozing {
		e.rouse()
	}
}

func (e *engine) rouse() {
	e.dozing = false
	for _, p := range e.known {
		if p.link != nil {
			p.link.Rouse()
		}
	}
	e.poller.Limit(epoch)
}

// look is one turn of a wait, for a program that does its own waiting.
func (e *engine) look() {
	if e.failure == nil && !e.poll(false) {
		e.pause(0)
	}
}
