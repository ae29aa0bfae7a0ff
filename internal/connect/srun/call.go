package srun

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"

	"github.com/huddle-hpc/huddle/internal/connect"
)

// A call is a task's connection: a login, and the one process that it can start.
type call struct {
	*net.TCPConn
	secret string
	hangUp sync.Once
	closed chan struct{}
}

func (c *call) Start(_ context.Context, line string) (connect.Process, error) {
	_, err := fmt.Fprintln(c.TCPConn, c.secret, line)
	return c, err
}

func (c *call) Files() int            { return 1 }
func (c *call) Stdin() io.WriteCloser { return c.TCPConn }
func (c *call) Stdout() io.Reader     { return connect.AckPromptly(c.TCPConn) }
func (c *call) Stderr() io.Reader     { return strings.NewReader("") } // it is mixed into Stdout

func (c *call) Wait() (connect.Exit, error) {
	<-c.closed
	return connect.Exit{}, errors.New("a task's call does not carry its exit status")
}

func (c *call) Close() {
	c.hangUp.Do(func() {
		c.TCPConn.Close()
		close(c.closed)
	})
}
