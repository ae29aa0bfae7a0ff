package boot

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"

	"golang.org/x/crypto/ssh"

	"github.com/huddle-hpc/huddle/internal/bundle"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/swarm"
)

// A Session is a node's dealings with the head during one boot. Every call waits for an
// absent head, and carries on with one that was restarted. Calls are made one at a time.
type Session struct {
	Plan Plan

	ticket ticket
	waiter *waiter
	config *tls.Config
	link   *link.Link
}

// Join makes the node's keys and has it admitted. say tells the console what it waits for.
func Join(ctx context.Context, line Line, say func(string)) (*Session, error) {
	_, bootKey, _ := ed25519.GenerateKey(nil) // it never fails
	hostPublic, hostKey, _ := ed25519.GenerateKey(nil)
	hostFile, err := ssh.MarshalPrivateKey(hostKey, "")
	if err != nil {
		return nil, err
	}
	s := &Session{ticket: ticket{Line: line}, waiter: newWaiter(line, say)}
	if s.config, err = swarm.PinnedTLS(bootKey, func(head ed25519.PublicKey) error {
		if KeyName(head) != line.HeadKey {
			return Refusal("the head's key is not the one on the kernel's command line")
		}
		return nil
	}); err != nil {
		return nil, err
	}
	s.config.CurvePreferences = []tls.CurveID{tls.X25519}
	if err := s.call(ctx, func() Call { return Call{Join: &JoinCall{hostPublic}} }, s.takeOffer); err != nil {
		s.hangUp()
		return nil, err
	}
	public, _ := ssh.NewPublicKey(hostPublic) // it takes any ed25519 key
	s.Plan.HostKey, s.Plan.HostPublic = pem.EncodeToMemory(hostFile), ssh.MarshalAuthorizedKey(public)
	return s, nil
}

func (s *Session) takeOffer(_ *link.Stream, m link.Message) error {
	switch files := s.Plan.Files; {
	case m.Kind == KindOffer:
		var offer Offer
		err := m.Decode(&offer)
		s.Plan, s.ticket.Size, s.ticket.Token, s.ticket.Index = offer.Plan, offer.Plan.ImageSize, offer.Token, offer.Index
		return err
	case m.Kind == KindFile:
		s.Plan.Files = append(s.Plan.Files, bundle.File{})
		return m.Decode(&s.Plan.Files[len(files)])
	case m.Kind == KindData && len(files) > 0:
		files[len(files)-1].Data = append(files[len(files)-1].Data, m.Data...)
		return nil
	}
	return m.Unexpected()
}

// Finish tells the head that the system is about to start, or why it will not.
func (s *Session) Finish(ctx context.Context, failure error) {
	defer s.hangUp()
	var call FinishCall
	if failure != nil {
		call.Failure = fmt.Sprintf("%.*s", link.MaxReason, failure)
	}
	// The node's course is the same whatever the head says.
	_ = s.call(ctx, func() Call { return Call{Finish: &call} }, func(_ *link.Stream, m link.Message) error { return m.Unexpected() })
}

// call repeats a call until it is done or refused, and has take deal with the answers.
func (s *Session) call(ctx context.Context, next func() Call, take func(*link.Stream, link.Message) error) error {
	return s.waiter.persist(ctx, func() error {
		if err := s.connect(ctx); err != nil {
			return err
		}
		call := next()
		call.Protocol, call.Line = Protocol, s.ticket.Line
		header, err := json.Marshal(call)
		if err != nil {
			return err
		}
		stream, err := s.link.Open(header)
		if err != nil {
			return err
		}
		defer stream.Close(nil)
		defer context.AfterFunc(ctx, func() { stream.Close(nil) })()
		for {
			m, err := stream.Recv()
			switch {
			case err != nil:
				return err
			case m.Kind == KindRefusal:
				return Refusal(m.Data)
			case m.Kind == KindDone:
				return nil
			case m.Kind == KindWait:
				s.waiter.mention(errors.New(string(m.Data)))
				continue
			}
			if err := take(stream, m); err != nil {
				return err
			}
		}
	})
}

func (s *Session) connect(ctx context.Context) error {
	if s.link != nil && s.link.Context().Err() == nil {
		return nil
	}
	raw, err := dialHead(ctx, s.ticket.Line)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, Silence)
	defer cancel()
	conn := tls.Client(raw, s.config)
	if err := conn.HandshakeContext(ctx); err != nil {
		raw.Close()
		return err
	}
	s.link = link.New(conn, conn, Silence, nil)
	context.AfterFunc(s.link.Context(), func() { raw.Close() })
	return nil
}

func (s *Session) hangUp() {
	if s.link != nil {
		s.link.Close(link.ErrClosed)
	}
}
