package transfer

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/huddle-hpc/huddle/internal/fileset"
)

const (
	// crawl is the rate, in bytes a second, below which another node may write too.
	crawl = 256 << 10
	// maxWriters of one destination are at work at once.
	maxWriters = 4
)

// turns lets one of the nodes that share a destination write first. The others then
// find the files in place, and only check them.
type turns struct {
	// makesFolder says that a destination that is missing becomes a folder.
	makesFolder bool
	// patience covers several reports.
	patience time.Duration

	mu     sync.Mutex
	places map[string]*place
}

type place struct {
	seats   chan struct{}
	open    chan struct{} // closed once a node has been through
	opening sync.Once
	lively  atomic.Int64 // when a writer was last seen to get on, in Unix nanoseconds
	writers atomic.Int32 // the seats that were given out
}

// A turn is one node's. Its methods do nothing on nil.
type turn struct {
	*place
	writing atomic.Bool
	ended   chan struct{}
	ending  sync.Once
}

// take calls permit when it is the node's turn, which must be ended in any case.
func (t *turns) take(site fileset.Site, permit func(permission)) *turn {
	t.mu.Lock()
	defer t.mu.Unlock()
	key, p := "beside "+site.Parent, permission{}
	// If another node found no folder in the same parent, this very copy has made it,
	// and it must not get a second copy inside it.
	if madeHere := t.makesFolder && !site.IsLink && t.places[key] != nil; site.Folder != "" && !madeHere {
		key, p = "inside "+site.Folder, permission{IsFolder: true}
	}
	mine := &turn{place: t.places[key], ended: make(chan struct{})}
	if mine.place == nil {
		mine.place = &place{seats: make(chan struct{}, maxWriters), open: make(chan struct{})}
		mine.addSeat(mine.lively.Load())
		if p.IsFolder || site.Parent != "" && !site.IsLink {
			t.places[key] = mine.place
		}
	}
	go mine.wait(t.patience, func() { permit(p) })
	return mine
}

// addSeat does nothing if a writer has shown life since the time that was seen.
func (p *place) addSeat(seen int64) {
	if p.lively.CompareAndSwap(seen, time.Now().UnixNano()) && p.writers.Add(1) <= maxWriters {
		p.seats <- struct{}{}
	}
}

func (t *turn) wait(patience time.Duration, permit func()) {
	for {
		seen := t.lively.Load()
		select {
		case <-t.ended:
		case <-t.open:
			permit()
		case <-t.seats:
			t.writing.Store(true)
			t.getsOn()
			permit()
			<-t.ended
			t.seats <- struct{}{}
		case <-time.After(patience):
			t.addSeat(seen)
			continue
		}
		return
	}
}

func (t *turn) getsOn() {
	if t != nil && t.writing.Load() {
		t.lively.Store(time.Now().UnixNano())
	}
}

func (t *turn) end(worked bool) {
	if t == nil {
		return
	}
	if worked {
		t.opening.Do(func() { close(t.open) })
	}
	t.ending.Do(func() { close(t.ended) })
}
