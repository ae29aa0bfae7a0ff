package fleet

import (
	"bytes"
	"context"
	"os"
	"sync"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/connect/sshlogin"
	"github.com/huddle-hpc/huddle/internal/head/paths"
)

// A connector logs in as the head's ssh configuration of the moment says.
type connector struct {
	mu      sync.Mutex
	text    []byte
	current *sshlogin.Connector
	logins  *sync.WaitGroup // that current has made
	err     error           // why there is none
}

func (c *connector) load(p paths.Paths) {
	text, _ := os.ReadFile(p.SSHConfig) // New says why not
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != nil && bytes.Equal(text, c.text) {
		return
	}
	c.retire()
	c.text, c.logins = text, new(sync.WaitGroup)
	c.current, c.err = sshlogin.New(sshlogin.Options{ConfigFile: p.SSHConfig})
}

// retire waits for the logins, since some may pass the connector's jump hosts.
func (c *connector) retire() {
	if old, logins := c.current, c.logins; old != nil {
		go func() {
			logins.Wait()
			old.Close()
		}()
	}
	c.current, c.err = nil, errStopped
}

func (c *connector) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retire()
}

func (c *connector) Login(ctx context.Context, target connect.Target) (connect.Login, error) {
	c.mu.Lock()
	current, logins, err := c.current, c.logins, c.err
	if err == nil {
		logins.Add(1)
	}
	c.mu.Unlock()
	if err != nil {
		return nil, err
	}
	login, err := current.Login(ctx, target)
	if direct, ok := login.(connect.Direct); ok {
		context.AfterFunc(direct.Context(), logins.Done)
	} else {
		logins.Done()
	}
	return login, err
}

// Delegate refuses, since no node is trusted with another.
func (c *connector) Delegate(connect.Target) (connect.Ticket, connect.Asker, error) {
	return connect.Ticket{}, nil, connect.ErrRootOnly
}
