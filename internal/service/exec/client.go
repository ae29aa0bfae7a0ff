package exec

import (
	"context"
	"time"

	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/tree"
)

const (
	// From the root.
	kindStart link.Kind = iota
	kindStdin
	kindStdinEnd
	kindStop

	// From the node.
	kindStdout
	kindStderr
	kindTaken // one piece of input
	kindEnding
)

type request struct {
	Line        []byte // not a string, which JSON would force into UTF-8
	Environment []string
	Timeout     time.Duration `json:",omitempty"` // for when the root is suspended
}

// A client is the root's end of an execution by an agent.
type client struct {
	stream  *link.Stream
	command Command
	unread  Window
	stopped <-chan struct{} // closed once the root wants it stopped
}

func startThroughAgent(ctx context.Context, contact tree.Contact, command Command, flow *Flow) (execution, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	c := &client{contact.Stream, command, NewWindow(), ctx.Done()}
	if err := c.stream.SendJSON(kindStart, request{[]byte(command.Line), command.environment(), command.Timeout}); err != nil {
		return nil, err
	}
	feed := func() {
		if flow.Feed(command.Stdin, func(piece []byte) error { return c.unread.Send(c.stream, kindStdin, piece) }) {
			_ = c.stream.Send(kindStdinEnd, nil) // wait learns of a dead stream
		}
	}
	if command.Stdin == nil {
		feed() // so that the node is woken once for both messages
	} else {
		go feed()
	}
	return c, nil
}

func (c *client) stop() { go func() { _ = c.stream.Send(kindStop, nil) }() }

func (c *client) abandon() { c.stream.Close(link.ErrClosed) }

func (c *client) wait() (end ending, err error) {
	for {
		m, err := c.stream.Recv()
		if err != nil {
			return end, err
		}
		switch m.Kind {
		case kindStdout:
			_, _ = c.command.Stdout.Write(m.Data) // a flow's writer never fails
		case kindStderr:
			_, _ = c.command.Stderr.Write(m.Data)
		case kindTaken:
			c.unread.Taken()
		case kindEnding:
			err := m.Decode(&end)
			end.NotRun = end.NotRun[:min(len(end.NotRun), link.MaxReason)]
			if end.Stopped && c.command.Timeout > 0 {
				<-c.stopped // the node's timer may be a little ahead of ours, which gives the cause
			}
			return end, err
		default:
			return end, m.Unexpected()
		}
	}
}
