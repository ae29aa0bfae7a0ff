package fleet

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/connect/sshlogin"
	"github.com/huddle-hpc/huddle/internal/deploy"
)

// freshFor is how long an edit of ssh's configuration, keys or known hosts may go unnoticed.
const freshFor = time.Minute

// A connector logs in to a node that the head boots by Huddle's ssh configuration alone,
// so that no other can lock the head out, and to any other as `huddle run` would.
type connector struct{ fleet *Fleet }

func (c connector) Login(ctx context.Context, target connect.Target) (connect.Login, error) {
	n := c.fleet.node(target.Host)
	if n == nil {
		return nil, errRemoved
	}
	if c.fleet.Local {
		agent, findErr := deploy.FindProgram(c.fleet.Agent)
		local, err := connect.NewLocal(agent, connect.Origin{})
		if err = cmp.Or(findErr, err); err != nil {
			return nil, err
		}
		return local.Login(ctx, target)
	}
	state, way := n.state(), &c.fleet.booted
	if state.described.Image == "" {
		way = &c.fleet.ordinary
	}
	current, done, err := way.take(state.served.number)
	if err != nil {
		return nil, err
	}
	// sshd says nothing while PAM opens a session. Once the agent runs, its link notices a loss.
	target.Silence = slowLogin
	login, err := current.Login(ctx, target)
	if direct, ok := login.(connect.Direct); ok {
		context.AfterFunc(direct.Context(), done)
	} else {
		done()
	}
	return login, err
}

// Delegate refuses, since no node is trusted with another.
func (connector) Delegate(connect.Target) (connect.Ticket, connect.Asker, error) {
	return connect.Ticket{}, nil, connect.ErrRootOnly
}

// An sshConfig is read again for each served configuration, and when it is no longer fresh.
type sshConfig struct {
	path string

	mu      sync.Mutex
	number  int
	read    time.Time
	current *sshlogin.Connector
	logins  *sync.WaitGroup // that current has made
}

// take also returns what to call once the login has ended.
func (c *sshConfig) take(number int) (_ *sshlogin.Connector, done func(), err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == nil || c.number < number || time.Since(c.read) > freshFor {
		c.retire()
		if c.current, err = sshlogin.New(sshlogin.Options{ConfigFile: c.path, Frugal: true}); err != nil {
			return nil, nil, err
		}
		c.number, c.read, c.logins = number, time.Now(), new(sync.WaitGroup)
	}
	c.logins.Add(1)
	return c.current, c.logins.Done, nil
}

// retire waits for the logins, since some may pass the connector's jump hosts.
func (c *sshConfig) retire() {
	if c.current != nil {
		closeOld, logins := c.current.Closer(), c.logins
		go func() {
			logins.Wait()
			closeOld()
		}()
	}
	c.current = nil
}
