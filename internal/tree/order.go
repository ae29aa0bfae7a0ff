package tree

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/link"
)

// The tree's own services, which every agent has.
const (
	// loginService makes one login. Its stream stays open as long as the child lives.
	loginService = "login"
	// windowService reports how many logins the relay wants at once.
	windowService = "window"
)

const (
	kindAccepted link.Kind = iota // first on the stream of every other service
	kindWindow

	// On a login stream, from the root.
	kindOrder
	kindAnswer
	kindRefusal
	kindPiece // of an agent; a kindAnswer ends them
	kindLogout

	// On a login stream, from the relay.
	kindQuestion
	kindDescribe
	kindFetch
	kindUp
	kindFailed
)

// maxQuestions bounds the work that a relay can ask of the root for one login.
const maxQuestions = 64

// An order tells a relay to log in to a child.
type order struct {
	Hop    uint64
	Target connect.Target
	Ticket connect.Ticket
}

// A Delegator prepares a login for an agent to make, as a Connector does.
type Delegator interface {
	Delegate(connect.Target) (connect.Ticket, connect.Asker, error)
}

// errWayLost says that the agent which was asked to do something is gone.
var errWayLost = errors.New("lost the agent")

// loginThrough has the agent at the end of parent log in to target.
func (t *Tree) loginThrough(ctx context.Context, parent *conn, by Delegator, target connect.Target) (*conn, error) {
	ticket, asker, err := by.Delegate(target)
	if err != nil {
		return nil, err
	}
	stream, err := parent.open(address{Service: loginService})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errWayLost, err)
	}
	stop := context.AfterFunc(ctx, func() { stream.Close(context.Cause(ctx)) })
	defer stop()

	hop := t.lastHop.Add(1)
	cost, failure, err := t.supervise(ctx, stream, order{hop, target, ticket}, asker)
	if err != nil && ctx.Err() == nil {
		failure = fmt.Errorf("%w: %w", errWayLost, err)
	}
	if failure = cmp.Or(failure, err); failure != nil {
		stream.Close(failure)
		return nil, failure
	}
	return &conn{
		link: parent.link, hops: append(slices.Clone(parent.hops), hop), ctx: stream.Context(), cost: cost,
		close: func() {
			_ = stream.Send(kindLogout, nil) // fails if the child is gone already
			<-stream.Context().Done()
		},
	}, nil
}

// supervise answers the relay until it reports the child's footprint or failure.
// err is the relay's own fault.
func (t *Tree) supervise(ctx context.Context, stream *link.Stream, o order, asker connect.Asker) (cost footprint, failure, err error) {
	// The relay gets no answer, and so no signature, after this login.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	err = stream.SendJSON(kindOrder, o)
	for asked := 0; err == nil; asked++ {
		var m link.Message
		if m, err = stream.Recv(); err != nil {
			break
		}
		var answer []byte
		var refusal error
		switch {
		case m.Kind == kindUp:
			err = m.Decode(&cost)
			cost.Holds = min(max(cost.Holds, 0), loginFiles)
			return cost, nil, err
		case m.Kind == kindFailed:
			return cost, errors.New(string(m.Data[:min(len(m.Data), link.MaxReason)])), nil
		case asked > maxQuestions:
			return cost, nil, m.Unexpected()
		case m.Kind == kindQuestion && asker != nil:
			answer, refusal = asker(ctx, m.Data)
		case m.Kind == kindDescribe:
			answer, refusal = t.describeAgent(ctx, string(m.Data))
		case m.Kind == kindFetch:
			refusal = t.config.Agents.Copy(ctx, string(m.Data), stream.Writer(kindPiece))
		default:
			return cost, nil, m.Unexpected()
		}
		if refusal != nil {
			err = stream.Send(kindRefusal, []byte(refusal.Error()))
		} else {
			err = stream.Send(kindAnswer, answer)
		}
	}
	return cost, nil, err
}

func (t *Tree) describeAgent(ctx context.Context, arch string) ([]byte, error) {
	binary, err := t.config.Agents.Describe(ctx, arch)
	if err != nil {
		return nil, err
	}
	return json.Marshal(binary)
}
