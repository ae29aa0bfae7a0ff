package sshlogin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/crypto/ssh"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/connect/keyring"
)

// Redeem makes, on a relay, the login that Delegate prepared. The error wraps
// connect.ErrRootOnly if the root has a way in that the relay lacks.
func Redeem(ctx context.Context, t connect.Ticket, ask connect.Asker) (connect.Login, error) {
	auth := &relayAuth{asker: ask}
	if t.Kind != TicketKind || ask == nil || json.Unmarshal(t.Data, &auth.ticket) != nil {
		return nil, errors.New("malformed ssh ticket")
	}
	auth.keyAuth = keyAuth{user: auth.User, offer: new(keyring.Offer)}
	for _, key := range auth.Keys {
		public, err := ssh.ParsePublicKey(key.Public)
		if err != nil {
			return nil, fmt.Errorf("malformed ssh ticket: %w", err)
		}
		auth.offer.Keys = append(auth.offer.Keys, keyring.Key{Public: public, Algorithms: key.Algorithms, Sign: auth.sign})
	}
	ctx, stop := withDeadline(ctx, auth.Timeout, auth.signing.Load)
	defer stop()
	l, err := auth.login(ctx, auth.Address.dialer(auth.Timeout), auth)
	if err != nil {
		return nil, err
	}
	return l, nil
}

// relayAuth leaves every decision to the root.
type relayAuth struct {
	ticket
	keyAuth
	asker   connect.Asker
	signing atomic.Bool // the root may be waiting for a passphrase, and keeps the time meanwhile
}

func (a *relayAuth) ask(ctx context.Context, q question) ([]byte, error) {
	data, err := json.Marshal(q)
	if err != nil {
		return nil, err
	}
	return a.asker(ctx, data)
}

func (a *relayAuth) checkHostKey(ctx context.Context, key ssh.PublicKey) error {
	_, err := a.ask(ctx, question{HostKey: key.Marshal()})
	return err
}

func (a *relayAuth) sign(ctx context.Context, _ string, data []byte) (*ssh.Signature, error) {
	a.signing.Store(true)
	defer a.signing.Store(false)
	answer, err := a.ask(ctx, question{Sign: data})
	if err != nil {
		return nil, err
	}
	signature := new(ssh.Signature)
	return signature, ssh.Unmarshal(answer, signature)
}

func (a *relayAuth) next(ctx context.Context, state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
	a.note(state)
	return a.nextKey(ctx), nil
}

func (a *relayAuth) refused(tooManyTries bool) error {
	err := a.refusal(tooManyTries, "")
	if slices.ContainsFunc(a.RootMethods, a.allows) {
		return fmt.Errorf("%w: %w", connect.ErrRootOnly, err)
	}
	return err
}
