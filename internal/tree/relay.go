package tree

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/deploy"
	"github.com/huddle-hpc/huddle/internal/link"
)

// A relay is an agent's side of logging in to others and forwarding to them.
type relay struct {
	redeemers map[string]connect.Redeemer
	window    *window
	appetite  atomic.Pointer[appetite]
	changed   chan struct{}
	children  sync.Map // hop to *conn
	binaries  sync.Map // architecture to deploy.Binary
}

func newRelay(a Agent) *relay {
	r := &relay{redeemers: a.Redeemers, changed: make(chan struct{}, 1)}
	r.window = &window{machine: a.Machine, changed: func(now appetite) {
		r.appetite.Store(&now)
		select {
		case r.changed <- struct{}{}:
		default:
		}
	}}
	return r
}

func (r *relay) reportWindow(stream *link.Stream) error {
	for {
		select {
		case <-stream.Context().Done():
			return nil
		case <-r.changed:
			if err := stream.SendJSON(kindWindow, r.appetite.Load()); err != nil {
				return err
			}
		}
	}
}

func (r *relay) forward(stream *link.Stream, to address) error {
	child, ok := r.children.Load(to.Hops[0])
	if !ok {
		return link.ErrClosed
	}
	below, err := child.(*conn).open(address{to.Hops[1:], to.Service})
	if err == nil {
		link.Splice(stream, below)
	}
	return err
}

func (r *relay) login(stream *link.Stream) error {
	var o order
	if err := stream.RecvJSON(kindOrder, &o); err != nil {
		return err
	}
	ctx, root := stream.Context(), &rootLine{relay: r, stream: stream}
	child, err := dialer{r.window, root}.dial(ctx, o.Target, true, root, func() (connect.Login, error) {
		redeem := r.redeemers[o.Ticket.Kind]
		if redeem == nil {
			return nil, fmt.Errorf("the agent has no connector %q", o.Ticket.Kind)
		}
		return redeem(ctx, o.Ticket, root.ask)
	})
	if err != nil {
		return stream.Send(kindFailed, []byte(err.Error()))
	}
	defer child.close()
	r.children.Store(o.Hop, child)
	defer r.children.Delete(o.Hop)
	if err := stream.SendJSON(kindUp, advent{child.cost, child.arch}); err != nil {
		return err
	}
	go func() {
		for m, err := stream.Recv(); err == nil && m.Kind != kindLogout; m, err = stream.Recv() {
			continue // an answer that came too late
		}
		child.link.Close(link.ErrClosed)
	}()
	<-child.ctx.Done()
	return context.Cause(child.ctx)
}

// A rootLine puts a relay's questions about one login to the root. It is also
// the relay's deploy.Source and deploy.Peers.
type rootLine struct {
	relay  *relay
	stream *link.Stream
	mu     sync.Mutex
}

func (l *rootLine) call(kind link.Kind, question []byte, pieces io.Writer) ([]byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.stream.Send(kind, question)
	for err == nil {
		var m link.Message
		if m, err = l.stream.Recv(); err != nil {
			break
		}
		switch m.Kind {
		case kindAnswer:
			return m.Data, nil
		case kindPiece:
			_, err = pieces.Write(m.Data)
		case kindRefusal:
			err = errors.New(string(m.Data))
		default:
			err = m.Unexpected()
		}
	}
	return nil, err
}

func (l *rootLine) ask(_ context.Context, question []byte) ([]byte, error) {
	return l.call(kindQuestion, question, io.Discard)
}

func (l *rootLine) Describe(_ context.Context, arch string) (binary deploy.Binary, err error) {
	if known, ok := l.relay.binaries.Load(arch); ok {
		return known.(deploy.Binary), nil
	}
	answer, err := l.call(kindDescribe, []byte(arch), io.Discard)
	if err != nil {
		return binary, err
	}
	if err = json.Unmarshal(answer, &binary); err == nil {
		l.relay.binaries.Store(arch, binary)
	}
	return binary, err
}

// Copy sends this very program where it fits, which spares the root.
func (l *rootLine) Copy(_ context.Context, arch string, to io.Writer) error {
	if arch != runtime.GOARCH {
		_, err := l.call(kindFetch, []byte(arch), to)
		return err
	}
	self, err := deploy.OpenSelf()
	if err != nil {
		return err
	}
	defer self.Close()
	_, err = io.Copy(to, self)
	return err
}
