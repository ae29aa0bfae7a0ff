// Package configure brings a running node to a bundle.
//
// The head lists the files by hash, and sends those that the node says it lacks. Nothing
// changes before all of them have arrived. The node then runs the commands that are due,
// one at a time and each with a limit. One that fails or is cut short is due the next time.
package configure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/huddle-hpc/huddle/internal/bundle"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service"
)

// Name is the service's.
const Name = "configure"

// The messages, in their order. Those of the head are marked.
const (
	kindHello  link.Kind = iota
	kindEntry            // head
	kindListed           // head
	kindWant
	kindData // head
	kindCommand
	kindReport
)

const (
	// CommandLimit is longer than systemd waits for a unit.
	CommandLimit = 2 * time.Minute
	// patience is how long a node that is alive may take over each step.
	patience = CommandLimit + time.Minute
	// A report has at most maxItems in each list, of maxText bytes each.
	maxItems, maxText = 32, 400
)

type hello struct {
	Booted bool
	Error  string
}

type want struct {
	Files []int
	Idle  bool
}

// A Report says what a node did. Long lists are cut short.
type Report struct {
	// Changed are paths, and Ran counts commands.
	Changed []string
	Ran     int
	// Reboot lists all the paths whose changes, of now or earlier, wait for a reboot.
	Reboot   []string
	Failures []string
}

func (r *Report) bound() {
	for _, list := range []*[]string{&r.Changed, &r.Reboot, &r.Failures} {
		if len(*list) > maxItems {
			*list = append((*list)[:maxItems-1:maxItems-1], fmt.Sprint(len(*list)-maxItems+1, " more"))
		}
		for i, text := range *list {
			(*list)[i] = clip(text, maxText)
		}
	}
}

func clip(text string, most int) string {
	if len(text) > most {
		return text[:most-3] + "..."
	}
	return text
}

// A Client is the head's end of one update: Begin, Send, Finish, and then End in any case.
type Client struct {
	// Booted says that Huddle's initrd started the node's system.
	Booted bool

	stream   *link.Stream
	patience *time.Timer
	stop     func() bool
}

// Begin waits for the node's first word. A service.Failure, here or later, is the node's refusal.
func Begin(ctx context.Context, stream *link.Stream) (*Client, error) {
	c := &Client{stream: stream, stop: context.AfterFunc(ctx, func() { stream.Close(context.Cause(ctx)) })}
	c.patience = time.AfterFunc(patience, func() { stream.Close(service.TimedOut(patience)) })
	var h hello
	err := stream.RecvJSON(kindHello, &h)
	if c.Booted = h.Booted; h.Error != "" {
		err = service.Failure{Err: errors.New(clip(h.Error, maxText))}
	}
	return c, err
}

// End releases the client.
func (c *Client) End() {
	c.patience.Stop()
	c.stop()
}

// Send gives the node what it lacks of a bundle, whose entries these are. It calls busy
// first, unless the node has nothing to do.
func (c *Client) Send(files bundle.Bundle, entries []bundle.Entry, busy func()) error {
	c.patience.Reset(patience)
	for _, e := range entries {
		if err := c.stream.SendJSON(kindEntry, e); err != nil {
			return err
		}
	}
	var w want
	if err := cmp.Or(c.stream.Send(kindListed, nil), c.stream.RecvJSON(kindWant, &w)); err != nil {
		return err
	}
	if !w.Idle {
		busy()
	}
	last := -1
	for _, i := range w.Files {
		if i <= last || i >= len(files) {
			return fmt.Errorf("%w: the node asks for file %d", link.ErrProtocol, i)
		}
		last = i
		c.patience.Reset(patience)
		if _, err := c.stream.Writer(kindData).Write(files[i].Data); err != nil {
			return err
		}
	}
	return nil
}

// Finish waits for the node's commands.
func (c *Client) Finish() (report Report, err error) {
	const maxCommands = 10_000
	for range maxCommands {
		c.patience.Reset(patience)
		m, err := c.stream.Recv()
		switch {
		case err != nil:
			return report, err
		case m.Kind == kindReport:
			err = m.Decode(&report)
			report.bound()
			return report, err
		case m.Kind != kindCommand:
			return report, m.Unexpected()
		}
	}
	return report, fmt.Errorf("%w: the node's commands have no end", link.ErrProtocol)
}
