package sshlogin

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/huddle-hpc/huddle/internal/connect/keyring"
	"github.com/huddle-hpc/huddle/internal/connect/sshconfig"
	"github.com/huddle-hpc/huddle/internal/words"
)

// keyAuth shows a server one key after another.
type keyAuth struct {
	user    string
	offer   *keyring.Offer
	tried   int
	allowed []string // the methods that the server last said it takes
	partial bool     // it accepted one method and wants another
	signErr error    // it accepted a key that could not sign
}

func (a *keyAuth) note(state *ssh.ClientAuthContext) {
	a.allowed, a.partial = state.AllowedMethods, len(state.PartialSuccessMethods) > 0
}

func (a *keyAuth) allows(method string) bool { return slices.Contains(a.allowed, method) }

// nextKey makes each key a method of its own, so that one that fails to sign does
// not take the rest with it.
func (a *keyAuth) nextKey(ctx context.Context) ssh.AuthMethod {
	if !a.allows(sshconfig.PublicKey) || a.tried == len(a.offer.Keys) {
		return nil
	}
	a.tried++
	return ssh.PublicKeys(signer{ctx, a.offer.Keys[a.tried-1], &a.signErr})
}

// refusal words the end of a failed authentication. The caller may know why.
func (a *keyAuth) refusal(tooManyTries bool, why string) error {
	switch {
	case tooManyTries:
		why = "the server's limit on tries was reached; name the right key with IdentityFile and IdentitiesOnly yes"
	case why != "":
	case a.signErr != nil:
		why = a.signErr.Error()
	case a.partial:
		why = "the server also wants " + words.Line(strings.Join(a.allowed, " or "))
	case !a.allows(sshconfig.PublicKey):
		why = "the server takes only " + words.Line(strings.Join(a.allowed, " or "))
	case len(a.offer.Troubles) > 0:
		why = "no key was accepted, and " + a.offer.Troubles[0].Error()
	case a.tried == 0:
		why = "there is no key to offer; load one with ssh-add or name one with IdentityFile"
	default:
		why = "no key was accepted; install yours with ssh-copy-id"
	}
	return fmt.Errorf("permission denied for %s: %s", a.user, why)
}

// A signer is a key as the ssh library wants it.
type signer struct {
	ctx     context.Context
	key     keyring.Key
	failure *error
}

func (s signer) PublicKey() ssh.PublicKey { return s.key.Public }

func (s signer) Algorithms() []string { return s.key.Algorithms }

func (s signer) Sign(rand io.Reader, data []byte) (*ssh.Signature, error) {
	return s.SignWithAlgorithm(rand, data, s.key.Algorithms[0])
}

func (s signer) SignWithAlgorithm(_ io.Reader, data []byte, algorithm string) (*ssh.Signature, error) {
	signature, err := s.key.Sign(s.ctx, algorithm, data)
	if err != nil {
		*s.failure = err
	}
	return signature, err
}
