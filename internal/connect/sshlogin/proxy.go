package sshlogin

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"sync"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/words"
)

// turnedAway is what an ssh used as a proxy says when its own server is too busy.
var turnedAway = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`exchange_identification|Connection (closed|reset) by`)
})

// dialCommand talks to a server through the stdin and stdout of a program.
func (c *Connector) dialCommand(label string, argv ...string) (*wire, error) {
	proxy, err := connect.Spawn(c.origin.Command(context.Background(), argv...))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", label, err)
	}
	complaints := connect.NewTail(proxy.Stderr())
	why := func() error {
		proxy.Stdin().Close()
		complaints.Settle()
		proxy.Close()
		exit, _ := proxy.Wait()
		said := complaints.Bytes()
		if exit == (connect.Exit{}) || turnedAway().Match(said) {
			return errHungUp
		}
		status := cmp.Or(exit.Signal, fmt.Sprint("status ", exit.Code))
		return fmt.Errorf("%s: %s", label, cmp.Or(words.Line(connect.LastLine(said)), "ended with "+status))
	}
	return bridge(proxy.Stdout(), proxy.Stdin(), connect.SpawnFiles, why, proxy.Close), nil
}
