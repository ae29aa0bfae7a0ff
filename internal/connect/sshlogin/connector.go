// Package sshlogin logs in to nodes over ssh without starting a process.
//
// Whatever `ssh HOST` reaches, a Connector reaches as the same user, with the same
// port and key. Its own logins are connect.Direct. A host that needs more than it
// has is handed to the system's ssh, and that login is not Direct.
//
// One deadline covers a whole login, and stands still while a person is being
// asked. Nodes behind a jump host share one connection to it. Delegate and Redeem
// let a relay make a login while the keys stay at the root.
package sshlogin

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/connect/keyring"
	"github.com/huddle-hpc/huddle/internal/connect/knownhosts"
	"github.com/huddle-hpc/huddle/internal/connect/sshconfig"
)

// Options are what the command line can say about ssh.
type Options struct {
	ConfigFile string           // as ssh -F
	Settings   []string         // as ssh -o
	Prompt     connect.Prompter // nil: nobody to ask
	Origin     connect.Origin
	// Frugal is for holding thousands of logins. They send in small packets, which is slower,
	// since the ssh library keeps two buffers of the largest packet's size. The silence of
	// a dedicated one is for the caller to notice.
	Frugal bool
}

// A Connector implements connect.Identifier.
type Connector struct {
	origin     connect.Origin
	frugal     bool
	config     *sshconfig.Config
	sources    func(line string) []string
	knownHosts knownhosts.Store
	keyring    *keyring.Keyring

	hasKerberosTicket func() bool

	lifetime context.Context
	end      context.CancelCauseFunc

	mu    sync.Mutex
	jumps map[string]*jump
}

// New reads the configuration. An error names the file, the line and the cause.
func New(options Options) (*Connector, error) {
	config, err := sshconfig.Load(options.Origin, options.ConfigFile, options.Settings)
	if err != nil {
		return nil, err
	}
	c := &Connector{
		origin:  options.Origin,
		frugal:  options.Frugal,
		config:  config,
		sources: sshconfig.Sources(options.Origin),
		keyring: keyring.New(options.Prompt),
		jumps:   map[string]*jump{},
	}
	c.hasKerberosTicket = sync.OnceValue(c.findKerberosTicket)
	c.lifetime, c.end = context.WithCancelCause(context.Background())
	return c, nil
}

// Close hangs up on agents and jump hosts, and so on the logins behind them.
func (c *Connector) Close() { c.Closer()() }

// Closer returns a Close that does not keep the configuration and the known hosts in memory.
func (c *Connector) Closer() func() {
	end, keys := c.end, c.keyring
	return func() {
		end(errClosed)
		keys.Close()
	}
}

// Login implements connect.Connector.
func (c *Connector) Login(ctx context.Context, target connect.Target) (connect.Login, error) {
	host, err := c.resolve(ctx, &target)
	if err != nil {
		return nil, err
	}
	l, err := c.reach(ctx, host, target, nodeKeyFix)
	if err == nil {
		return l, nil
	}
	if need := (*needsSystem)(nil); errors.As(err, &need) {
		argv, err := need.argv(host, target)
		if err != nil {
			return nil, err
		}
		return c.origin.Argv(argv...), nil
	}
	return nil, err
}

// resolve reads the target's settings, and fills in its Timeout from them.
func (c *Connector) resolve(ctx context.Context, target *connect.Target) (*sshconfig.Host, error) {
	ctx, stop := withDeadline(ctx, target.Patience(), c.keyring.Asking)
	defer stop()
	host, err := c.config.Resolve(ctx, sshconfig.Destination{Host: target.Host, User: target.User, Port: target.Port})
	if err != nil {
		return nil, err
	}
	target.Timeout = cmp.Or(target.Timeout, host.ConnectTimeout, connect.DefaultTimeout)
	return host, nil
}

// reach logs in to a node or a jump host, or fails with a needsSystem.
func (c *Connector) reach(ctx context.Context, host *sshconfig.Host, target connect.Target, unknownKeyFix string) (*login, error) {
	if host.Unsupported != "" {
		return nil, &needsSystem{host.Unsupported}
	}
	attempt, stop := withDeadline(ctx, target.Timeout, c.keyring.Asking)
	defer stop()
	auth, err := c.newRootAuth(attempt, host, unknownKeyFix)
	if err != nil {
		return nil, err
	}
	p := newPlan(host, target, auth.record)
	p.Frugal = c.frugal
	l, err := p.login(attempt, c.dialer(host, target), auth)
	if err != nil && ctx.Err() == nil && auth.hasMaster() {
		return nil, errControlMaster
	}
	return l, err
}
