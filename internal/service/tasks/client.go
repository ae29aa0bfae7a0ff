package tasks

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service"
)

var (
	// ErrStopped is the outcome of a task that was stopped on request.
	ErrStopped = errors.New("stopped")
	// ErrAllStopped ends the events after StopAll. A task without an ending never started.
	ErrAllStopped = errors.New("all tasks were stopped")
)

// A Client is the root's end. Next may be called beside the other methods.
type Client struct {
	Ready
	stream  *link.Stream
	timeout time.Duration
}

// Open sets up a node.
func Open(ctx context.Context, stream *link.Stream, setup Setup) (*Client, error) {
	defer context.AfterFunc(ctx, func() { stream.Close(context.Cause(ctx)) })()
	// If these fail, so does receiving.
	_, _ = io.WriteString(stream.Writer(kindEnvironment), strings.Join(setup.Environment, "\x00"))
	_ = stream.SendJSON(kindSetup, setup)
	c := &Client{stream: stream, timeout: setup.Timeout}
	err := stream.RecvJSON(kindReady, &c.Ready)
	c.Cores = min(max(c.Cores, 1), MaxSlots)
	return c, err
}

// Start starts a task in a free slot. After an error, it certainly never runs.
func (c *Client) Start(slot int, command Command) error {
	return send(c.stream, kindStart, slot, []byte(command.Line+"\x00"+strings.Join(command.Variables, "\x00")))
}

// Stop ends the task in a slot. If the node is gone, Next says so.
func (c *Client) Stop(slot int) { _ = send(c.stream, kindStop, slot, nil) }

// StopAll ends all tasks, and must come after the last Start.
func (c *Client) StopAll() { _ = c.stream.Send(kindStopAll, nil) }

// An Event is some output of a task or, after all of that, its outcome.
type Event struct {
	Slot           int // as the node says
	Stdout, Stderr []byte
	Outcome        *service.Outcome
}

// Next waits for an event.
func (c *Client) Next() (e Event, err error) {
	m, err := c.stream.Recv()
	if err != nil {
		return e, err
	}
	if m.Kind == kindStopped {
		return e, ErrAllStopped
	}
	switch e.Slot, m, err = cutSlot(m); {
	case err != nil:
	case m.Kind == kindStdout:
		e.Stdout = m.Data
	case m.Kind == kindStderr:
		e.Stderr = m.Data
	case m.Kind == kindEnding:
		var end ending
		if len(m.Data) > 0 {
			err = m.Decode(&end)
		}
		e.Outcome = c.outcome(end)
	default:
		err = m.Unexpected()
	}
	return e, err
}

func (c *Client) outcome(end ending) *service.Outcome {
	end.Exit.Signal = end.Exit.Signal[:min(len(end.Exit.Signal), link.MaxReason)]
	o := &service.Outcome{Started: end.NotRun == "", Exit: end.Exit}
	switch {
	case !o.Started:
		o.Err = errors.New(end.NotRun[:min(len(end.NotRun), link.MaxReason)])
	case end.TimedOut:
		o.Err = service.TimedOut(c.timeout)
	case end.Stopped:
		o.Err = ErrStopped
	}
	if end.Stuck && o.Err != nil {
		o.Err = fmt.Errorf("%w; it could not be killed", o.Err)
	}
	return o
}
