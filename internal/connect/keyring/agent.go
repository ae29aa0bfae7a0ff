package keyring

import (
	"context"
	"fmt"
	"net"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/huddle-hpc/huddle/internal/connect/await"
)

// An agentClient is one connection to an ssh-agent, shared by all logins. An
// agent that cannot be reached has no keys.
type agentClient struct {
	conn   net.Conn
	client agent.ExtendedAgent
	listed chan struct{}
	keys   []ssh.PublicKey
}

func (k *Keyring) agent(socket string) *agentClient { return once(&k.agents, socket, dialAgent) }

func dialAgent(socket string) *agentClient {
	a := &agentClient{listed: make(chan struct{})}
	conn, err := net.Dial("unix", socket)
	if err != nil {
		close(a.listed)
		return a
	}
	a.conn, a.client = conn, agent.NewClient(conn)
	go func() {
		defer close(a.listed)
		keys, _ := a.client.List()
		for _, key := range keys {
			if parsed, err := ssh.ParsePublicKey(key.Blob); err == nil {
				a.keys = append(a.keys, parsed)
			}
		}
	}()
	return a
}

func (a *agentClient) list(ctx context.Context) ([]ssh.PublicKey, error) {
	select {
	case <-a.listed:
		return a.keys, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("%w waiting for ssh-agent", context.Cause(ctx))
	}
}

func (a *agentClient) signer(key ssh.PublicKey) Signer {
	return func(ctx context.Context, algorithm string, data []byte) (*ssh.Signature, error) {
		var flags agent.SignatureFlags
		switch algorithm {
		case ssh.KeyAlgoRSASHA256:
			flags = agent.SignatureFlagRsaSha256
		case ssh.KeyAlgoRSASHA512:
			flags = agent.SignatureFlagRsaSha512
		}
		return await.Call(ctx, func() (*ssh.Signature, error) {
			signature, err := a.client.SignWithFlags(key, data, flags)
			if err != nil { // as it does for a key that ssh-add -h has tied to some hosts
				return nil, fmt.Errorf("%w that the agent would not sign with", ErrUnusable)
			}
			return signature, nil
		}, nil)
	}
}

func (a *agentClient) close() {
	if a.conn != nil {
		a.conn.Close()
	}
}
