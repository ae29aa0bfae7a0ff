package keyring

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/huddle-hpc/huddle/internal/await"
)

// agentLinger is how long an unused connection to an ssh-agent stays open. An open
// one would keep the session that forwards the agent from ending.
const agentLinger = time.Second

// An agentClient speaks to one ssh-agent, on a connection that all logins share.
type agentClient struct {
	socket string

	mu    sync.Mutex
	line  *agentLine // nil while it has hung up
	users int
	idle  *time.Timer
}

// An agentLine is one connection. An agent that cannot be reached has no keys.
type agentLine struct {
	conn   net.Conn
	client agent.ExtendedAgent
	listed chan struct{}
	keys   []ssh.PublicKey
}

func (k *Keyring) agent(socket string) *agentClient {
	return once(&k.agents, socket, func(string) *agentClient { return &agentClient{socket: socket} })
}

func dialAgent(socket string) *agentLine {
	l := &agentLine{listed: make(chan struct{})}
	conn, err := net.Dial("unix", socket)
	if err != nil {
		close(l.listed)
		return l
	}
	l.conn, l.client = conn, agent.NewClient(conn)
	go func() {
		defer close(l.listed)
		keys, _ := l.client.List()
		for _, key := range keys {
			if parsed, err := ssh.ParsePublicKey(key.Blob); err == nil {
				l.keys = append(l.keys, parsed)
			}
		}
	}()
	return l
}

// use returns a connection that stays open until done is called.
func (a *agentClient) use() *agentLine {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.users++; a.line == nil {
		a.line = dialAgent(a.socket)
	}
	return a.line
}

func (a *agentClient) done() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.users--
	if a.idle == nil {
		a.idle = time.AfterFunc(agentLinger, func() { a.hangUp(false) })
	}
	a.idle.Reset(agentLinger)
}

func (a *agentClient) hangUp(evenIfUsed bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.line == nil || a.users > 0 && !evenIfUsed {
		return
	}
	if a.line.conn != nil {
		a.line.conn.Close()
	}
	a.line = nil
}

func (a *agentClient) list(ctx context.Context) ([]ssh.PublicKey, error) {
	line := a.use()
	defer a.done()
	select {
	case <-line.listed:
		return line.keys, nil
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
		line := a.use()
		defer a.done()
		if line.client == nil {
			return nil, errors.New("the ssh-agent has gone")
		}
		return await.Call(ctx, func() (*ssh.Signature, error) {
			signature, err := line.client.SignWithFlags(key, data, flags)
			if err != nil { // as it does for a key that ssh-add -h has tied to some hosts
				return nil, fmt.Errorf("%w that the agent would not sign with", ErrUnusable)
			}
			return signature, nil
		}, nil)
	}
}
