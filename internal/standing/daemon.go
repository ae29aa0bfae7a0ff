package standing

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/huddle-hpc/huddle/internal/hosts/roster"
	"github.com/huddle-hpc/huddle/internal/link"
)

var (
	errTakenDown = errors.New("taken out of the standing tree")
	errReplaced  = errors.New("another huddle has taken over; try again")
	errNotHeld   = errors.New("no such login is held")
)

// rest is how long after a command the daemon shrinks.
const rest = 5 * time.Second

// shrink gives back what a burst of output took, which an idle process would keep for minutes.
func shrink() {
	runtime.GC() // pools are emptied by the second collection
	debug.FreeOSMemory()
}

// A daemon holds the standing tree.
type daemon struct {
	ctx      context.Context
	began    time.Time
	program  string // its fingerprint
	branches sync.WaitGroup
	changed  chan struct{} // it may be time to end
	shrink   *time.Timer

	publishing sync.Mutex // guards writer
	writer     roster.Writer

	mu          sync.Mutex
	nodes       map[string]*node
	idle        time.Duration
	connections int
	commands    int       // connections that do work
	lastWork    time.Time // zero until the first command ends
	closing     bool
}

func (d *daemon) accept(listener *net.UnixListener) {
	for {
		socket, err := listener.AcceptUnix()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // out of descriptors, for now
			time.Sleep(briefly / 10)
		default:
			go d.serve(socket)
		}
	}
}

// update changes the daemon's state.
func (d *daemon) update(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
	select {
	case d.changed <- struct{}{}:
	default:
	}
}

// serve handles one command. A suspended one keeps its work, and stalls only that.
func (d *daemon) serve(socket *net.UnixConn) {
	defer socket.Close()
	defer d.shrink.Reset(rest)
	if checkPeer(socket) != nil {
		return
	}
	in := bufio.NewReaderSize(socket, readAhead)
	silence, err := readGreeting(in)
	admitted := false
	d.update(func() {
		if admitted = err == nil && !d.closing; admitted {
			d.connections++
		}
	})
	if !admitted {
		return
	}
	var works atomic.Bool
	defer d.update(func() {
		if d.connections--; works.Load() {
			d.commands--
			d.lastWork = time.Now()
		}
	})
	if greet(socket, silence) != nil {
		return
	}
	var handlers sync.WaitGroup
	l := link.NewPatient(in, socket, silence, func(stream *link.Stream) {
		handlers.Go(func() {
			var r request
			err := json.Unmarshal(stream.Header, &r)
			if r.Verb != verbStatus && !works.Swap(true) {
				d.update(func() { d.commands++ })
			}
			if err == nil {
				err = d.handle(stream, r)
			}
			stream.Close(err)
		})
	})
	<-l.Context().Done()
	l.Close(link.ErrClosed) // returns once no handler can be added
	handlers.Wait()
}

func (d *daemon) handle(stream *link.Stream, r request) error {
	switch r.Verb {
	case verbVisit:
		return d.visit(stream, r)
	case verbJoin:
		return d.join(stream)
	case verbLeave:
		return d.leave(stream)
	case verbStatus:
		return sendLarge(stream, d.status(stream.Context()))
	}
	return fmt.Errorf("%w: unknown request %q", link.ErrProtocol, r.Verb)
}

// find returns the named node, if any. Its branch stays open until done is called.
func (d *daemon) find(name string) (n *node, done func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if n = d.nodes[name]; n == nil {
		return nil, func() {}
	}
	n.branch.users.Add(1)
	return n, n.branch.users.Done
}

func (d *daemon) visit(above *link.Stream, r request) error {
	n, done := d.find(r.Wish.Node)
	defer done()
	if n == nil {
		return errNotHeld
	}
	defer context.AfterFunc(n.ctx, func() { above.Close(context.Cause(n.ctx)) })()
	hold := n.lend(above.Context(), r.Wish)
	if hold == nil {
		return errNotHeld
	}
	return hold.Call(above.Context(), r.Service, r.Wish.Sudo, func(below *link.Stream) {
		if above.SendJSON(kindGrant, grant{hold.Contact.Via, n.branch.through(hold), hold.Contact.Target.Silence}) == nil {
			link.Splice(above, below)
		}
	})
}

func (d *daemon) leave(stream *link.Stream) error {
	var names []string
	if err := recvLarge(stream, &names); err != nil {
		return err
	}
	d.takeOut(names)
	return d.publish()
}

func (d *daemon) takeOut(names []string) {
	d.update(func() {
		for _, name := range names {
			if n := d.nodes[name]; n != nil {
				delete(d.nodes, name)
				n.takeDown(errTakenDown)
			}
		}
	})
}

// timeLeft says how much longer the daemon stands if nothing happens. It needs d.mu.
func (d *daemon) timeLeft() time.Duration {
	switch {
	case d.commands > 0:
		return d.idle
	case len(d.nodes) == 0 && d.lastWork.IsZero(): // whoever started it is on the way
		return time.Until(d.began.Add(2 * patiently))
	case len(d.nodes) == 0:
		return 0
	case d.lastWork.IsZero():
		return time.Until(d.began.Add(d.idle))
	}
	return time.Until(d.lastWork.Add(d.idle))
}
