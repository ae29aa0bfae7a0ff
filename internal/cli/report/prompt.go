package report

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"
)

// Ask reads a secret from the terminal. Output waits meanwhile.
func (c *Console) Ask(ctx context.Context, prompt string) (string, error) {
	return c.ask(ctx, prompt, func(tty *os.File) (string, error) {
		secret, err := term.ReadPassword(int(tty.Fd()))
		return string(secret), err
	})
}

// Confirm asks on the terminal for a yes. Anything else is a no.
func (c *Console) Confirm(ctx context.Context, question string) (bool, error) {
	answer, err := c.ask(ctx, question+" [y/N] ", func(tty *os.File) (string, error) {
		line, _ := bufio.NewReader(tty).ReadString('\n') // Ctrl-D is a no
		return line, nil
	})
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes", err
}

func (c *Console) ask(ctx context.Context, prompt string, read func(tty *os.File) (string, error)) (string, error) {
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
	if c.screen != nil {
		c.screen.leave()
		defer c.screen.enter()
	}
	fd := int(tty.Fd())
	echoing, err := term.GetState(fd)
	if err != nil || ctx.Err() != nil {
		return "", errors.Join(err, context.Cause(ctx))
	}
	c.clearStatus()
	fmt.Fprint(&escaper{to: tty}, prompt) // it may come from a node

	var answer string
	answered := make(chan error, 1)
	go func() {
		var err error
		answer, err = read(tty)
		answered <- err
	}()
	select {
	case err := <-answered:
		if !strings.HasSuffix(answer, "\n") {
			fmt.Fprintln(tty)
		}
		return answer, err
	case <-ctx.Done():
		fmt.Fprintln(tty)
		return "", errors.Join(context.Cause(ctx), term.Restore(fd, echoing))
	}
}
