package report

import (
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/term"
)

// Ask reads a secret from the terminal. Output waits meanwhile.
func (c *Console) Ask(ctx context.Context, prompt string) (string, error) {
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return "", errors.New("there is no terminal to ask on")
	}
	defer tty.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	if !inForeground(tty) {
		return "", errors.New("a job in the background cannot ask")
	}
	fd := int(tty.Fd())
	echoing, err := term.GetState(fd)
	if err != nil || ctx.Err() != nil {
		return "", errors.Join(err, context.Cause(ctx))
	}
	c.clearStatus()
	fmt.Fprint(&escaper{to: tty}, prompt) // it may come from a node
	defer fmt.Fprintln(tty)

	var secret []byte
	answered := make(chan error, 1)
	go func() {
		var err error
		secret, err = term.ReadPassword(fd)
		answered <- err
	}()
	select {
	case err := <-answered:
		return string(secret), err
	case <-ctx.Done():
		return "", errors.Join(context.Cause(ctx), term.Restore(fd, echoing))
	}
}
