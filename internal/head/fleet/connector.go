package fleet

import (
	"context"
	"os"
	"sync"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/connect/sshlogin"
)

// A connector logs in as the head's ssh configuration of the moment says.
type connector struct {
	path string

	mu      sync.Mutex
	file    os.FileInfo
	current *sshlogin.Connector
	logins  *sync.WaitGroup // that current has made
}

// take returns the connector for the file as it is now, and what to call once the login has ended.
func (c *connector) take() (_ *sshlogin.Connector, done func(), err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	file, err := os.Stat(c.path)
	if err != nil {
		return nil, nil, err
	}
	if c.current == nil || !os.SameFile(file, c.file) || !file.ModTime().Equal(c.file.ModTime()) {
		c.retire()
		if c.current, err = sshlogin.New(sshlogin.Options{ConfigFile: c.path}); err != nil {
			return nil, nil, err
		}
		c.file, c.logins = file, new(sync.WaitGroup)
	}
	c.logins.Add(1)
	return c.current, c.logins.Done, nil
}

// retire waits for the logins, since some may pass the connector's jump hosts.
func (c *connector) retire() {
	if old, logins := c.current, c.logins; old != nil {
		go func() {
			logins.Wait()
			old.Close()
		}()
	}
	c.current = nil
}

func (c *connector) Login(ctx context.Context, target connect.Target) (connect.Login, error) {
	current, done, err := c.take()
	if err != nil {
		return nil, err
	}
	login, err := current.Login(ctx, target)
	if direct, ok := login.(connect.Direct); ok {
		context.AfterFunc(direct.Context(), done)
	} else {
		done()
	}
	return login, err
}

// Delegate refuses, since no node is trusted with another.
func (c *connector) Delegate(connect.Target) (connect.Ticket, connect.Asker, error) {
	return connect.Ticket{}, nil, connect.ErrRootOnly
}
