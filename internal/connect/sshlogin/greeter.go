package sshlogin

import (
	"context"
	"crypto/sha256"
	"errors"
	"net"
	"sync/atomic"

	"golang.org/x/crypto/ssh"
)

var errKeyChanged = errors.New("the server changed its host key in the middle of the connection")

// A greeter answers the library, which keeps it for as long as the connection. So after
// the handshake it lets go of the authenticator, and with that of the whole configuration.
type greeter struct {
	wire    *wire
	attempt atomic.Pointer[attempt] // nil once the handshake is over
	hostKey [sha256.Size]byte
}

type attempt struct {
	ctx  context.Context
	auth authenticator
}

// checkHostKey is called again whenever the session's keys are renewed.
func (g *greeter) checkHostKey(_ string, _ net.Addr, key ssh.PublicKey) error {
	digest := sha256.Sum256(key.Marshal())
	if a := g.attempt.Load(); a != nil {
		g.hostKey = digest
		return verdictOf(a.auth.checkHostKey(a.ctx, key))
	} else if digest != g.hostKey {
		return errKeyChanged
	}
	return nil
}

func (g *greeter) next(state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
	if err := g.wire.ctx.Err(); err != nil { // the library takes a broken connection for a refusal
		return nil, err
	}
	a := g.attempt.Load()
	method, err := a.auth.next(a.ctx, state)
	if method == nil && err == nil {
		err = a.auth.refused(false)
	}
	return method, verdictOf(err)
}
