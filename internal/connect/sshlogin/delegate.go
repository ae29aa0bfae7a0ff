package sshlogin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/connect/keyring"
	"github.com/huddle-hpc/huddle/internal/connect/sshconfig"
)

// TicketKind is the Kind of a Connector's tickets.
const TicketKind = "ssh"

type ticket struct {
	plan
	Keys []ticketKey
	// RootMethods are the ways in that the root could still try after a refusal.
	RootMethods []string
}

type ticketKey struct {
	Public     []byte
	Algorithms []string
}

// A question asks the root either to check a host key or to sign.
type question struct {
	HostKey []byte `json:",omitempty"`
	Sign    []byte `json:",omitempty"`
}

// Delegate implements connect.Connector.
func (c *Connector) Delegate(target connect.Target) (connect.Ticket, connect.Asker, error) {
	host, err := c.resolve(c.lifetime, &target)
	switch {
	case err != nil:
		return connect.Ticket{}, nil, err
	case host.Unsupported != "":
		return connect.Ticket{}, nil, &needsSystem{host.Unsupported}
	case host.Jump != nil || host.ProxyCommand != "" || host.BindAddress != "":
		return connect.Ticket{}, nil, fmt.Errorf("%w: it has a proxy or a BindAddress", connect.ErrRootOnly)
	}
	ctx, stop := withDeadline(c.lifetime, target.Timeout, c.keyring.Asking)
	defer stop()
	auth, err := c.newRootAuth(ctx, host, nodeKeyFix)
	if err != nil {
		return connect.Ticket{}, nil, err
	}
	if len(auth.offer.Keys) == 0 {
		return connect.Ticket{}, nil, fmt.Errorf("%w: there is no key to sign with", connect.ErrRootOnly)
	}
	t := ticket{plan: *newPlan(host, target, auth.record), RootMethods: auth.methodsBeyondKeys()}
	for _, key := range auth.offer.Keys {
		t.Keys = append(t.Keys, ticketKey{key.Public.Marshal(), key.Algorithms})
	}
	data, err := json.Marshal(t)
	n := &notary{auth: auth, target: target}
	return connect.Ticket{Kind: TicketKind, Data: data}, n.answer, err
}

func (a *rootAuth) methodsBeyondKeys() []string {
	return slices.DeleteFunc(slices.Clone(a.host.Methods), func(method string) bool {
		switch method {
		case sshconfig.PublicKey:
			return !a.offer.Incomplete()
		case sshconfig.Kerberos:
			return !a.hasKerberosTicket()
		}
		return method != sshconfig.HostBased && !a.mayAsk(method)
	})
}

// A notary answers the questions for one ticket. It trusts none of them.
type notary struct {
	auth   *rootAuth
	target connect.Target

	mu              sync.Mutex
	checked, signed bool
	accepted        bool
}

func (n *notary) answer(ctx context.Context, data []byte) ([]byte, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	var q question
	if err := json.Unmarshal(data, &q); err != nil {
		return nil, errors.New("the relay's question is malformed")
	}
	if q.Sign != nil {
		return n.sign(ctx, q.Sign)
	}
	key, err := ssh.ParsePublicKey(q.HostKey)
	if err != nil || n.checked {
		return nil, errors.New("the relay must show one well-formed host key")
	}
	err = n.auth.checkHostKey(ctx, key)
	n.checked, n.accepted = true, err == nil
	return nil, err
}

func (n *notary) sign(ctx context.Context, data []byte) ([]byte, error) {
	if !n.accepted || n.signed {
		return nil, errors.New("the root signs once for a login, after it has accepted the host key")
	}
	key, algorithm := n.requestedKey(data)
	if algorithm == "" {
		return nil, errors.New("the root signs only a login request for the node's user")
	}
	ctx, stop := withDeadline(ctx, n.target.Timeout, n.auth.keyring.Asking)
	defer stop()
	signature, err := key.Sign(ctx, algorithm, data)
	if err != nil {
		return nil, err
	}
	n.signed = true
	return ssh.Marshal(signature), nil
}

// A signedRequest is what a key signs to log in (RFC 4252, section 7).
type signedRequest struct {
	Session               []byte
	Message               byte
	User, Service, Method string
	Signed                bool
	Algorithm             string
	Key                   []byte
}

const userAuthRequest, longestHash = 50, 64

// requestedKey gives an empty algorithm unless data asks to log in as the ticket's
// user with one of its keys.
func (n *notary) requestedKey(data []byte) (key keyring.Key, algorithm string) {
	var request signedRequest
	if ssh.Unmarshal(data, &request) != nil || len(request.Session) > longestHash || request.Message != userAuthRequest ||
		request.User != n.auth.user || request.Service != "ssh-connection" || request.Method != sshconfig.PublicKey || !request.Signed {
		return key, ""
	}
	for _, key := range n.auth.offer.Keys {
		algorithm := keyring.SignatureAlgorithm(key.Public, request.Algorithm)
		if bytes.Equal(key.Public.Marshal(), request.Key) && slices.Contains(key.Algorithms, algorithm) {
			return key, algorithm
		}
	}
	return key, ""
}
