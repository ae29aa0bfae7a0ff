package sshlogin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
)

// node has a deadline that a busy machine cannot reach by accident.
var node = connect.Target{Host: "n1", Timeout: time.Minute}

func newConnector(t testing.TB, options Options) *Connector {
	t.Helper()
	c, err := New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func connector(t testing.TB, config string) *Connector {
	t.Helper()
	return newConnector(t, Options{ConfigFile: config})
}

// direct logs in, and insists on the in-process path.
func direct(t testing.TB, c *Connector, target connect.Target) connect.Direct {
	t.Helper()
	l, err := c.Login(t.Context(), target)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Close)
	d, ok := l.(connect.Direct)
	if !ok {
		t.Fatal("the login went to the system's ssh")
	}
	return d
}

func handedOver(t *testing.T, c *Connector) connect.Login {
	t.Helper()
	l, err := c.Login(t.Context(), node)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Close)
	if _, ok := l.(connect.Direct); ok {
		t.Fatal("the login stayed in process")
	}
	return l
}

func refused(t *testing.T, c *Connector, target connect.Target, want string) {
	t.Helper()
	l, err := c.Login(t.Context(), target)
	if err == nil {
		l.Close()
	}
	wantError(t, err, want)
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
		t.Fatalf("got the error %v; want one line with %q", err, want)
	}
}

func start(t testing.TB, l connect.Login, line string) connect.Process {
	t.Helper()
	p, err := l.Start(t.Context(), line)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

func tryOutput(ctx context.Context, l connect.Login, line string) (string, error) {
	p, err := l.Start(ctx, line)
	if err != nil {
		return "", err
	}
	defer p.Close()
	out, readErr := io.ReadAll(p.Stdout())
	exit, err := p.Wait()
	if exit != (connect.Exit{}) {
		said, _ := io.ReadAll(p.Stderr())
		err = fmt.Errorf("%+v: %s", exit, said)
	}
	return string(out), errors.Join(readErr, err)
}

func wantOutput(t testing.TB, l connect.Login, line, want string) {
	t.Helper()
	if got, err := tryOutput(t.Context(), l, line); got != want || err != nil {
		t.Fatalf("%s: got %q, %v; want %q", line, got, err, want)
	}
}

func works(t testing.TB, l connect.Login) {
	t.Helper()
	wantOutput(t, l, "echo hello", "hello\n")
}

// loginAll makes count in-process logins at once, and counts their outcomes.
func loginAll(t *testing.T, c *Connector, count int, timeout time.Duration) map[string]int {
	outcomes := map[string]int{}
	var mu sync.Mutex
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() {
			l, err := c.Login(t.Context(), connect.Target{Host: fmt.Sprint("n", i), Timeout: timeout})
			if err == nil {
				defer l.Close()
				if _, ok := l.(connect.Direct); !ok {
					err = errors.New("handed over")
				}
			}
			mu.Lock()
			defer mu.Unlock()
			outcomes[fmt.Sprint(err)]++
		})
	}
	group.Wait()
	return outcomes
}

func wantAllReached(t *testing.T, c *Connector, count int) {
	t.Helper()
	if outcomes := loginAll(t, c, count, 2*time.Minute); outcomes["<nil>"] != count {
		t.Fatalf("got %v; want %d logins", outcomes, count)
	}
}

// A person gives these answers in turn, and then empty ones.
type person struct {
	answers   []string
	delay     time.Duration
	questions []string
}

func (p *person) prompt(_ context.Context, question string) (string, error) {
	time.Sleep(p.delay)
	p.questions = append(p.questions, question)
	if len(p.questions) > len(p.answers) {
		return "", nil
	}
	return p.answers[len(p.questions)-1], nil
}

func (p *person) wantAsked(t *testing.T, times int) {
	t.Helper()
	if len(p.questions) != times {
		t.Fatalf("asked %q; want %d questions", p.questions, times)
	}
}
