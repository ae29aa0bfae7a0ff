package tree

import (
	"context"
	"encoding/json"
	"io"
	"strings"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/deploy"
	"github.com/huddle-hpc/huddle/internal/link"
)

// zone returns the nodes with which m shares the agent: those behind the same gateways.
func (t *Tree) zone(m Member) *deploy.Zone {
	key := strings.Join(m.Gateways, ",")
	zone, _ := t.zones.LoadOrStore(key, &deploy.Zone{Source: t.config.Agents, Network: t.config.Network})
	return zone.(*deploy.Zone)
}

// connect logs in to m from a relay, or from the root if that is nil. For as long
// as the login lasts, its agent is lent to nodes that have none.
func (t *Tree) connect(ctx context.Context, m Member, relay *holding, needAgent bool) (c *conn, err error) {
	claim := t.zone(m).Claim(relay)
	if relay != nil {
		c, err = t.delegate(ctx, relay.conn, t.config.Connector, m.Target, claim)
	} else {
		c, err = t.dialer.dial(ctx, m.Target, needAgent, claim, func() (connect.Login, error) {
			return t.config.Connector.Login(ctx, m.Target)
		})
	}
	if err != nil || c.arch == "" {
		claim.End()
		return c, err
	}
	holder := claim.Arrive(ctx, c.arch, func() (*link.Stream, error) { return c.open(address{Service: lendService}) })
	if holder == nil {
		return c, nil
	}
	logOut := c.close
	c.close = func() {
		// A one-off tree logs out after each visit, and would soon have no holders.
		stay, cancel := context.WithCancel(c.ctx)
		defer cancel()
		defer context.AfterFunc(t.ctx, cancel)()
		if !t.config.OneOff || t.ctx.Err() != nil {
			cancel()
		}
		holder.Leave(stay)
		logOut()
	}
	return c, nil
}

// relayedTurns is the root's end of a rootLine's Turn.
type relayedTurns struct {
	peers  deploy.Peers
	stream *link.Stream
	offer  *deploy.Offer
}

func (r *relayedTurns) handle(m link.Message) (err error) {
	if m.Kind == kindSettle {
		if r.offer != nil {
			r.offer.Settle(deploy.Verdict(m.Data))
		}
		return nil
	}
	var need deploy.Need
	if err := m.Decode(&need); err != nil {
		return err
	}
	if r.offer, err = r.peers.Turn(r.stream.Context(), need); err != nil {
		return r.stream.Send(kindRefusal, []byte(err.Error()))
	}
	if err = r.stream.SendJSON(kindAnswer, r.offer); r.offer != nil {
		go func(over <-chan struct{}) {
			<-over
			_ = r.stream.Send(kindOver, nil) // fails if the login has ended
		}(r.offer.Over)
	}
	return err
}

// Turn implements deploy.Peers.
func (l *rootLine) Turn(_ context.Context, need deploy.Need) (offer *deploy.Offer, err error) {
	question, err := json.Marshal(need)
	if err != nil {
		return nil, err
	}
	answer, err := l.call(kindTurn, question, io.Discard)
	if err == nil {
		err = json.Unmarshal(answer, &offer)
	}
	if err != nil || offer == nil {
		return nil, err
	}
	over := make(chan struct{})
	l.mu.Lock() // the root's next word is about this offer
	go func() {
		defer l.mu.Unlock()
		defer close(over)
		_, _ = l.stream.Recv()
	}()
	offer.Over, offer.Settle = over, func(verdict deploy.Verdict) {
		_ = l.stream.Send(kindSettle, []byte(verdict)) // if the stream has ended, so has the offer
		<-over
	}
	return offer, nil
}
