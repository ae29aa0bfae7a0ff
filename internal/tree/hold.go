package tree

import (
	"cmp"
	"context"
	"fmt"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/link"
)

// A Hold keeps one login for callers who come later. Unlike a visit, it does not
// log in again when the node is lost.
type Hold struct {
	// Contact describes the login, and has no Stream.
	Contact Contact

	tree   *Tree
	held   *holding
	worker *conn
}

// Hold logs in to a member and starts its agent. The tree must not be OneOff.
// Gateways that were down are tried again only after Forgive.
func (t *Tree) Hold(ctx context.Context, name string) (*Hold, error) {
	t.mu.Lock()
	t.members[name].lent = true
	t.mu.Unlock()
	arrivals := make(chan arrival, 1)
	t.request(ctx, name, request{arrivals: arrivals, needsAgent: true})
	stop := context.AfterFunc(ctx, func() { t.withdraw([]string{name}, arrivals, context.Cause(ctx)) })
	a := <-arrivals
	if stop(); a.err != nil {
		return nil, a.err
	}
	h, err := &Hold{Contact: a.held.describe(), tree: t, held: a.held}, errNoFiles
	if a.held.kept {
		h.worker, err = t.worker(ctx, a.held)
	}
	if err != nil {
		h.Release()
		return nil, err
	}
	return h, nil
}

// HoldAnew is Hold for a machine that is no member, and always makes a login of its own.
func (t *Tree) HoldAnew(ctx context.Context, target connect.Target) (*Hold, error) {
	target.Silence = cmp.Or(target.Silence, DefaultSilence)
	name := fmt.Sprint(target.Host, " ", t.lastGuest.Add(1))
	t.mu.Lock()
	t.members[name] = &member{Member: Member{Name: name, Target: target}, first: t.rootOnly}
	t.mu.Unlock()
	defer func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.members, name)
	}()
	return t.Hold(ctx, name)
}

// Context ends, with the cause, when the node is lost.
func (h *Hold) Context() context.Context { return h.worker.ctx }

// Call runs use on a stream that the service has accepted, or fails having sent it
// nothing. Unless elevated is set, the work is done as the user who logged in.
func (h *Hold) Call(ctx context.Context, service string, elevated bool, use func(*link.Stream)) error {
	h.tree.mu.Lock()
	h.held.visitors++
	h.tree.mu.Unlock()
	defer h.tree.release(h.held)
	agent := h.held.conn
	if elevated {
		agent = h.worker
	}
	stream, err := agent.call(ctx, service)
	if err != nil {
		return err
	}
	defer stream.Close(nil)
	use(stream)
	return nil
}

// Open returns a stream that the service has accepted, for the caller to close. Unlike a
// Call, it does not keep Release from logging out.
func (h *Hold) Open(ctx context.Context, service string) (*link.Stream, error) {
	return h.held.call(ctx, service)
}

// Release logs out of the node, and of the relays on its way, once no call and no
// other node needs them.
func (h *Hold) Release() {
	h.tree.mu.Lock()
	for on := h.held; on != nil; on = on.above.held {
		on.spare = true
	}
	h.tree.mu.Unlock()
	h.tree.release(h.held)
}
