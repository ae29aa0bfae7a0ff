package transfer

import (
	"sync"

	"github.com/huddle-hpc/huddle/internal/fileset"
)

// turns lets one of the nodes that share a destination write first. The others then
// find the files in place, and only check them.
type turns struct {
	mu     sync.Mutex
	places map[string]*turn
}

type turn struct {
	held chan struct{}
	open chan struct{} // closed once a node has been through
	once sync.Once
}

// take calls permit when it is the node's turn. end must be called, and may be again.
func (t *turns) take(site fileset.Site, permit func(permission)) (end func(worked bool)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// If another node found no folder in the same parent, this very copy has made it,
	// and it must not get a second copy inside it.
	key, p := "beside "+site.Parent, permission{}
	if site.Folder != "" && t.places[key] == nil {
		key, p = "inside "+site.Folder, permission{IsFolder: true}
	}
	place := t.places[key]
	if place == nil {
		place = &turn{held: make(chan struct{}, 1), open: make(chan struct{})}
		if t.places == nil {
			t.places = map[string]*turn{}
		}
		if p.IsFolder || site.Parent != "" {
			t.places[key] = place
		}
	}
	ended := make(chan struct{})
	go func() {
		select {
		case <-ended:
			return
		case <-place.open:
		case place.held <- struct{}{}:
			defer func() { <-place.held }()
		}
		permit(p)
		<-ended
	}()
	stop := sync.OnceFunc(func() { close(ended) })
	return func(worked bool) {
		if worked {
			place.once.Do(func() { close(place.open) })
		}
		stop()
	}
}
