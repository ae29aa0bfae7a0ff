package standing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/hosts/roster"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// A branch is the tree of one "up", with the settings, keys and secrets of that moment.
type branch struct {
	*way
	ctx      context.Context
	relays   []string
	forgiven atomic.Pointer[time.Time]
	users    sync.WaitGroup // it closes when none is left
}

// newBranch returns a branch with one user.
func (d *daemon) newBranch(plan roster.Plan, env []string, prompt connect.Prompter) (*branch, error) {
	w, err := newWay(plan, env, false, prompt)
	if err != nil {
		return nil, err
	}
	// This opens the agent now, before an upgrade can replace it. A failure shows at the logins.
	_, _ = w.agents.Describe(d.ctx, runtime.GOARCH)
	w.agent()

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closing {
		w.close()
		return nil, errTakenDown
	}
	ctx, cancel := context.WithCancel(d.ctx)
	b := &branch{way: w, ctx: ctx, relays: plan.Relays()}
	b.users.Add(1)
	d.branches.Go(func() {
		b.users.Wait()
		cancel()
		w.close()
	})
	return b, nil
}

// retryGateways lets one of many nodes behind a dead gateway try it again, if none has for a while.
func (b *branch) retryGateways(while time.Duration) {
	if last := b.forgiven.Load(); (last == nil || time.Since(*last) > while) && b.forgiven.CompareAndSwap(last, new(time.Now())) {
		b.tree.Forgive()
	}
}

// adopt takes over the nodes of an earlier daemon, and logs in to them meanwhile.
func (d *daemon) adopt(before *roster.Roster) (lost error) {
	d.idle = before.Idle
	self, _ := os.Executable()
	for _, plan := range before.Plans {
		plan.Agent = cmp.Or(plan.Agent, self)
		b, err := d.newBranch(plan, nil, nil)
		if err != nil {
			lost = fmt.Errorf("some nodes have left the standing tree: %w", err)
			continue
		}
		for _, m := range plan.Nodes() {
			d.add(b, m, wish{}, nil)
		}
		b.users.Done()
	}
	return lost
}

// add puts a node in the tree. One that it replaces is kept until its work ends.
func (d *daemon) add(b *branch, m tree.Member, login wish, hold *tree.Hold) {
	n := newNode(b, m, login, hold)
	d.update(func() {
		if before := d.nodes[roster.NameOf(m)]; before != nil {
			before.letGo()
		}
		d.nodes[roster.NameOf(m)] = n
	})
}

func (d *daemon) join(stream *link.Stream) error {
	defer context.AfterFunc(d.ctx, func() { stream.Close(context.Cause(d.ctx)) })()
	var order joining
	if err := recvLarge(stream, &order); err != nil {
		return err
	}
	env := make([]string, len(order.Env))
	for i, variable := range order.Env {
		env[i] = string(variable)
	}
	b, err := d.newBranch(order.Plan, env, prompter(stream))
	if err != nil {
		return err
	}
	defer b.users.Done()
	d.update(func() { d.idle = cmp.Or(order.Idle, d.idle) })
	nodes := order.Plan.Nodes()
	inTurn(len(nodes), order.Limit, func(i int) {
		a := arrival{Index: i}
		if hold, err := d.joinOne(stream.Context(), b, nodes[i]); err != nil {
			a.Error = err.Error()
		} else {
			a.Via, a.Login = hold.Contact.Via, hold.Contact.Login
		}
		_ = stream.SendJSON(kindArrival, a) // those that joined stay, even if nobody listens
	})
	return d.publish()
}

// joinOne keeps a login that is there already, if it will do and answers.
func (d *daemon) joinOne(ctx context.Context, b *branch, m tree.Member) (*tree.Hold, error) {
	login, err := b.wish(ctx, m.Name)
	if err != nil {
		return nil, err
	}
	before, done := d.find(login.Node)
	defer done()
	if before != nil && b.acceptsShapeOf(before.branch) {
		if hold := before.lend(ctx, login); hold != nil && probe(ctx, hold) == nil {
			return hold, nil
		}
	}
	hold, err := b.tree.Hold(ctx, m.Name)
	if err == nil {
		d.add(b, m, login, hold)
	}
	return hold, err
}

// acceptsShapeOf is false if b asks for other relays.
func (b *branch) acceptsShapeOf(other *branch) bool {
	return (!b.plan.AllRelay || other.plan.AllRelay) && (len(b.relays) == 0 || slices.Equal(b.relays, other.relays))
}

// prompter puts questions to the user for as long as "up" runs.
func prompter(stream *link.Stream) connect.Prompter {
	var turn sync.Mutex
	return func(_ context.Context, prompt string) (string, error) {
		turn.Lock()
		defer turn.Unlock()
		_ = stream.Send(kindPrompt, []byte(prompt)) // if it fails, so does Recv
		switch m, err := stream.Recv(); {
		case err != nil:
			return "", errors.New("run huddle up again to give it")
		case m.Kind == kindSecret:
			return string(m.Data), nil
		default:
			return "", errors.New(string(m.Data))
		}
	}
}
