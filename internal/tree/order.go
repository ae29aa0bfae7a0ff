package tree

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/deploy"
	"github.com/huddle-hpc/huddle/internal/link"
)

// The tree's own services, which every agent has.
const (
	// loginService makes one login. Its stream stays open as long as the child lives.
	loginService = "login"
	// windowService reports how many logins the relay wants at once.
	windowService = "window"
	// lendService passes the agent to one node that has none.
	lendService = "lend"
)

const (
	kindAccepted link.Kind = iota // first on the stream of every other service
	kindWindow

	// On a login stream, from the root.
	kindOrder
	kindAnswer
	kindRefusal
	kindPiece // of an agent; a kindAnswer ends them
	kindOver  // the offer that answered a kindTurn
	kindLogout

	// On a login stream, from the relay.
	kindQuestion
	kindDescribe
	kindFetch
	kindTurn
	kindSettle // gets no answer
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

// An advent is a relay's word that a child is up.
type advent struct {
	Cost footprint
	Arch string
}

// A Delegator prepares a login for an agent to make, as a Connector does.
type Delegator interface {
	Delegate(connect.Target) (connect.Ticket, connect.Asker, error)
}

// errWayLost says that the agent which was asked to do something is gone.
var errWayLost = errors.New("lost the agent")

// delegate has the agent at the end of parent log in to target. peers is nil where
// the agent is preinstalled.
func (t *Tree) delegate(ctx context.Context, parent *conn, by Delegator, target connect.Target, peers deploy.Peers) (*conn, error) {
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
	child, failure, err := t.supervise(ctx, stream, order{hop, target, ticket}, asker, peers)
	if err != nil && ctx.Err() == nil {
		failure = fmt.Errorf("%w: %w", errWayLost, err)
	}
	if failure = cmp.Or(failure, err); failure != nil {
		stream.Close(failure)
		return nil, failure
	}
	return &conn{
		link: parent.link, hops: append(slices.Clone(parent.hops), hop), ctx: stream.Context(), cost: child.Cost, arch: child.Arch,
		close: func() {
			_ = stream.Send(kindLogout, nil) // fails if the child is gone already
			<-stream.Context().Done()
		},
	}, nil
}

// supervise answers the relay until it reports that the child is up or has failed.
// err is the relay's own fault.
func (t *Tree) supervise(ctx context.Context, stream *link.Stream, o order, asker connect.Asker, peers deploy.Peers) (child advent, failure, err error) {
	// The relay gets no answer, and so no signature, after this login.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	turns := relayedTurns{peers: peers, stream: stream}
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
			err = m.Decode(&child)
			child.Cost.Holds = min(max(child.Cost.Holds, 0), loginFiles)
			return child, nil, err
		case m.Kind == kindFailed:
			return child, errors.New(string(m.Data[:min(len(m.Data), link.MaxReason)])), nil
		case asked > maxQuestions:
			return child, nil, m.Unexpected()
		case m.Kind == kindQuestion && asker != nil:
			answer, refusal = asker(ctx, m.Data)
		case m.Kind == kindDescribe:
			answer, refusal = t.describeAgent(ctx, string(m.Data))
		case m.Kind == kindFetch:
			refusal = t.config.Agents.Copy(ctx, string(m.Data), stream.Writer(kindPiece))
		case (m.Kind == kindTurn || m.Kind == kindSettle) && peers != nil:
			err = turns.handle(m)
			continue
		default:
			return child, nil, m.Unexpected()
		}
		if refusal != nil {
			err = stream.Send(kindRefusal, []byte(refusal.Error()))
		} else {
			err = stream.Send(kindAnswer, answer)
		}
	}
	return child, nil, err
}

func (t *Tree) describeAgent(ctx context.Context, arch string) ([]byte, error) {
	binary, err := t.config.Agents.Describe(ctx, arch)
	if err != nil {
		return nil, err
	}
	return json.Marshal(binary)
}
