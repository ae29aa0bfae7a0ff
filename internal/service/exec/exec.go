// Package exec runs a command on one node, through its agent or, where the login
// allows, with no agent at all.
//
// The command runs at most once, in the user's shell and in a session of its own.
// What the shell's start-up files print is dropped; the command's own output is
// passed on byte for byte, and a slow writer slows the command. If the command is
// stopped or the root goes away, its session gets SIGTERM and, a second later,
// SIGKILL. What a command leaves behind when it exits by itself lives on.
package exec

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// Name is the name of the service.
const Name = "exec"

const (
	// MaxLine keeps a command line within Linux's 128 KiB for one argument.
	MaxLine = 100 << 10
	// linger is how long output may stay open after the command has exited.
	linger = 500 * time.Millisecond
	// maxInFlight is more output than all buffers on the way can hold.
	maxInFlight = 8 << 20
)

// A Command is one command for one node.
type Command struct {
	Line           string
	Node           string // holds no shell metacharacters
	Rank, Count    int
	Stdin          io.Reader // nil for none
	Stdout, Stderr io.Writer
	Timeout        time.Duration // from the start of the command; zero for none
}

func (c Command) environment() []string {
	return []string{"HUDDLE_NODE=" + c.Node, "HUDDLE_RANK=" + strconv.Itoa(c.Rank), "HUDDLE_COUNT=" + strconv.Itoa(c.Count)}
}

// An ending is the node's report.
type ending struct {
	Exit    connect.Exit
	Stopped bool   `json:",omitempty"` // it was still running when stop came
	NotRun  string `json:",omitempty"` // why it never started
}

// An execution is a command that the node was told to start.
type execution interface {
	// wait delivers the output and returns the report.
	wait() (ending, error)
	// stop asks the node to end the command, and does not block.
	stop()
	// abandon makes wait return.
	abandon()
}

// Run runs the command and returns when it has ended or been stopped. It never
// writes to the command's writers after that.
func Run(parent context.Context, contact tree.Contact, command Command) service.Outcome {
	ctx, fail := context.WithCancelCause(parent)
	defer fail(nil)
	flow := NewFlow(fail)
	command.Stdout, command.Stderr = flow.Writer(command.Stdout), flow.Writer(command.Stderr)

	start := startThroughAgent
	if contact.Direct != nil {
		start = startDirectly
	}
	running, err := start(ctx, contact, command, flow)
	if err != nil {
		return service.Outcome{Err: err}
	}
	if command.Timeout > 0 {
		defer time.AfterFunc(command.Timeout, func() { fail(service.TimedOut(command.Timeout)) }).Stop()
	}
	ended := make(chan struct{})
	defer close(ended)
	defer context.AfterFunc(ctx, func() {
		running.stop()
		if !flow.AwaitStop(ended) {
			running.abandon()
		}
	})()

	end, err := running.wait()
	cause := context.Cause(ctx)
	switch broken := flow.broken.Load(); {
	case err != nil && cause != nil:
		return service.Outcome{Started: true, Err: fmt.Errorf("%w; the node did not confirm that the command ended", cause)}
	case err != nil:
		return service.Outcome{Started: true, Err: err}
	case end.Stopped && cause != nil:
		return service.Outcome{Started: true, Err: cause}
	case end.NotRun != "":
		return service.Outcome{Err: errors.New(end.NotRun)}
	case broken != nil:
		return service.Outcome{Started: true, Err: *broken}
	}
	return service.Outcome{Started: true, Exit: end.Exit}
}
