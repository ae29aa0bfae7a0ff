package connect

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/huddle-hpc/huddle/internal/private"
)

// AgentArgument makes the huddle program act as an agent.
const AgentArgument = "agent"

// Local makes virtual nodes on this machine: each is an agent with its own
// working folder, which stays from one command to the next.
type Local struct {
	agent, folder string
	origin        Origin
}

// NewLocal returns a connector whose nodes run the given program.
func NewLocal(agent string, origin Origin) (*Local, error) {
	folder, err := private.Folder("local")
	return &Local{agent: agent, folder: folder, origin: origin}, err
}

// NewHere returns a connector whose nodes are this machine itself, and start in the home folder.
func NewHere(agent string, origin Origin) *Local { return &Local{agent: agent, origin: origin} }

// Login implements Connector.
func (l *Local) Login(_ context.Context, target Target) (Login, error) {
	dir := filepath.Join(l.folder, target.Host)
	if l.folder == "" {
		dir = cmp.Or(l.origin.Getenv("HOME"), "/")
	} else if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	origin := Origin{Dir: dir, Env: append(l.origin.Environ(), "PWD="+dir)}
	return localLogin{&argvLogin{argv: []string{"/bin/sh", "-c"}, origin: origin}, l.agent}, nil
}

// Identify implements Identifier.
func (l *Local) Identify(_ context.Context, target Target) (string, error) {
	return LocalKind + " " + filepath.Join(l.folder, target.Host), nil
}

// Delegate implements Connector.
func (l *Local) Delegate(target Target) (Ticket, Asker, error) {
	data, err := json.Marshal(localTicket{l.agent, l.folder, target.Host})
	return Ticket{Kind: LocalKind, Data: data}, nil, err
}

// LocalKind is the Kind of Local's tickets.
const LocalKind = "local"

type localTicket struct{ Agent, Folder, Host string }

// RedeemLocal is the Redeemer of Local's tickets.
func RedeemLocal(ctx context.Context, ticket Ticket, _ Asker) (Login, error) {
	var t localTicket
	if err := json.Unmarshal(ticket.Data, &t); err != nil {
		return nil, err
	}
	return (&Local{agent: t.Agent, folder: t.Folder}).Login(ctx, Target{Host: t.Host})
}

type localLogin struct {
	*argvLogin
	agent string
}

func (l localLogin) StartAgent(context.Context) (Process, error) {
	return l.spawn(l.agent, AgentArgument)
}
