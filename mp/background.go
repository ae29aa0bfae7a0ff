package mp

import "time"

const (
	// While the program makes calls, the background looks in only so often.
	minNap, maxNap = time.Millisecond, 16 * time.Millisecond
	checkEvery     = time.Second
)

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
			e.checkDeadlock()
		}
		for !e.blocked && e.poll(true) && e.spinners == 0 && e.life.Err() == nil {
			e.pause(false)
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
	if e.dozing = true; e.askToBeWoken() && !e.active && e.life.Err() == nil {
		e.poller.Limit(time.Now().Add(checkEvery))
		e.mu.Unlock()
		e.poller.Sleep()
		e.mu.Lock()
	}
	if e.dozing {
		e.rouse()
	}
}

// askToBeWoken reports whether it is safe to sleep: nothing came before the peers could see that they must ring.
func (e *engine) askToBeWoken() bool {
	for _, p := range e.known {
		if p.link != nil {
			p.link.Doze(p.isStalled)
		}
	}
	return !e.poll(false)
}

func (e *engine) rouse() {
	e.dozing = false
	e.rouseLinks()
	e.poller.Limit(epoch)
}

func (e *engine) rouseLinks() {
	for _, p := range e.known {
		if p.link != nil {
			p.link.Rouse()
		}
	}
}
