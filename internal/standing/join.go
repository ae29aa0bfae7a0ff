package standing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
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
	b := &branch{way: w, relays: plan.Relays()}
	b.users.Add(1)
	d.branches.Go(func() {
		b.users.Wait()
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
	_, env := splitCredentials(os.Environ())
	for _, plan := range before.Plans {
		plan.Agent = cmp.Or(plan.Agent, self)
		b, err := d.newBranch(plan, slices.Concat(env, plan.Credentials), nil)
		if err != nil {
			lost = fmt.Errorf("some nodes have left the standing tree: %w", err)
			continue
		}
		for _, m := range plan.Nodes() {
			d.update(func() { d.add(place{b, m}, wish{}, nil) })
		}
		b.users.Done()
	}
	return lost
}

// credentials are the variables that say where keys are, and are no secret themselves.
var credentials = []string{"SSH_AUTH_SOCK", "KRB5CCNAME"}

func splitCredentials(env []string) (found, rest []string) {
	for _, variable := range env {
		if name, _, _ := strings.Cut(variable, "="); slices.Contains(credentials, name) {
			found = append(found, variable)
		} else {
			rest = append(rest, variable)
		}
	}
	return found, rest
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
	order.Plan.Credentials, _ = splitCredentials(env)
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
		if hold := before.lend(ctx, login); hold != nil && b.allows(m.Name, before.branch.through(hold)) && probe(ctx, hold) == nil {
			before.bequeath(&place{b, m})
			return hold, nil
		}
	}
	hold, err := b.tree.Hold(ctx, m.Name)
	if err == nil {
		d.update(func() { d.add(place{b, m}, login, hold) })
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
