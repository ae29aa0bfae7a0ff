package sshlogin

import (
	"cmp"
	"fmt"
	"os/exec"
	"regexp"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
)

// proxyFiles is three pipes and a pidfd.
const proxyFiles = 4

// turnedAway is what an ssh used as a proxy says when its own server is too busy.
var turnedAway = regexp.MustCompile(`exchange_identification|Connection (closed|reset) by`)

// dialCommand talks to a server through the stdin and stdout of a program.
func dialCommand(label string, argv ...string) (*wire, error) {
	proxy, err := connect.Spawn(exec.Command(argv[0], argv[1:]...))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", label, err)
	}
	var complaints tail
	drained := make(chan struct{})
	go func() {
		_ = connect.Pump(&complaints, proxy.Stderr())
		close(drained)
	}()
	why := func() error {
		proxy.Stdin().Close()
		select {
		case <-drained:
		case <-time.After(time.Second): // something that it started holds stderr open
		}
		proxy.Close()
		exit, _ := proxy.Wait()
		said := complaints.bytes()
		if exit == (connect.Exit{}) || turnedAway.Match(said) {
			return errHungUp
		}
		status := cmp.Or(exit.Signal, fmt.Sprint("status ", exit.Code))
		return fmt.Errorf("%s: %s", label, cmp.Or(printable(connect.LastLine(said)), "ended with "+status))
	}
	return bridge(proxy.Stdout(), proxy.Stdin(), proxyFiles, why, proxy.Close), nil
}

// A tail keeps the last bytes written to it.
type tail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, p...)
	t.kept = t.kept[max(0, len(t.kept)-1024):]
	return len(p), nil
}

func (t *tail) bytes() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.kept
}
