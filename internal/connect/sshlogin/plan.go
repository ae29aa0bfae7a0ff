package sshlogin

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/connect/knownhosts"
	"github.com/huddle-hpc/huddle/internal/connect/sshconfig"
)

// A plan is the part of a login that is the same at the root and on a relay.
type plan struct {
	Address          address
	User             string
	Timeout, Silence time.Duration
	Attempts         int
	Env              []string
	Frugal           bool `json:"-"`

	KeyExchanges, Ciphers, MACs, HostKeyAlgorithms []string
}

func newPlan(host *sshconfig.Host, target connect.Target, record *knownhosts.Record) *plan {
	return &plan{
		Address: addressOf(host), User: host.User, Env: host.Env,
		Timeout: target.Timeout, Silence: target.Silence, Attempts: host.ConnectionAttempts,
		KeyExchanges: host.KeyExchanges, Ciphers: host.Ciphers, MACs: host.MACs, HostKeyAlgorithms: record.Algorithms(),
	}
}

// A dialer opens a byte stream to an ssh server.
type dialer func(ctx context.Context) (*wire, error)

// An authenticator makes the decisions of one handshake.
type authenticator interface {
	checkHostKey(ctx context.Context, key ssh.PublicKey) error
	// next gives the method to try, or nil if none is left.
	next(ctx context.Context, state *ssh.ClientAuthContext) (ssh.AuthMethod, error)
	// refused explains a server's last word.
	refused(tooManyTries bool) error
}

// errDropped is how sshd turns a connection away, when it is busy or after failed logins from the same address.
var errDropped = errors.New("the server keeps hanging up before its greeting (it is busy, or shuns this address after failed logins; see MaxStartups and PerSourcePenalties in its sshd_config)")

// login tries until it succeeds, fails for good or the context ends.
func (p *plan) login(ctx context.Context, dial dialer, auth authenticator) (*login, error) {
	const firstPause, longestPause = 40 * time.Millisecond, time.Second
	attempts, dropped := p.Attempts, false
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		w, err := dial(ctx)
		if err == nil {
			var l *login
			if l, err = p.handshake(ctx, w, auth); err == nil {
				return l, nil
			}
		}
		wait := pause/4 + rand.N(pause)
		switch {
		case errors.Is(err, errDropped):
			dropped = true
		case ctx.Err() != nil && dropped && (w == nil || !w.greeted.Load()):
		case ctx.Err() == nil && w == nil && attempts > 1:
			attempts, wait = attempts-1, time.Second // as ssh waits
		default:
			return nil, err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			if dropped {
				err = errDropped
			}
			return nil, fmt.Errorf("%w: %s", context.Cause(ctx), err.Error())
		}
	}
}

func (p *plan) handshake(ctx context.Context, w *wire, auth authenticator) (*login, error) {
	stop := context.AfterFunc(ctx, func() { w.fail(context.Cause(ctx)) })
	g := &greeter{wire: w}
	g.attempt.Store(&attempt{ctx, auth})
	defer g.attempt.Store(nil)
	conn, channels, requests, err := ssh.NewClientConn(w, "", &ssh.ClientConfig{
		Config:            ssh.Config{KeyExchanges: p.KeyExchanges, Ciphers: p.Ciphers, MACs: p.MACs},
		User:              p.User,
		ClientVersion:     "SSH-2.0-Huddle",
		HostKeyAlgorithms: p.HostKeyAlgorithms,
		HostKeyCallback:   g.checkHostKey,
		AuthCallback:      g.next,
	})
	switch {
	case !stop() && w.greeted.Load():
		err = fmt.Errorf("%w in the middle of the login", context.Cause(ctx))
	case ctx.Err() != nil && !w.greeted.Load():
		err = fmt.Errorf("%w waiting for the server's greeting", context.Cause(ctx))
	case err != nil:
		err = explainHandshake(err, w, auth)
	default:
		return newLogin(p, w, conn, channels, requests), nil
	}
	w.fail(err)
	return nil, err
}
