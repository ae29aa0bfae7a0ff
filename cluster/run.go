package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/exec"
	"github.com/huddle-hpc/huddle/internal/spool"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// MaxCapture is the most that a Result holds of each output. A node that prints
// more fails; give the Command an Output function for that.
const MaxCapture = 16 << 20

// A Command is what to run on every node.
type Command struct {
	// Line goes to the user's shell there, as with ssh. It sees HUDDLE_NODE,
	// HUDDLE_RANK (from 0) and HUDDLE_COUNT.
	Line string
	// Stdin goes, whole, to every node. If it is nil the input is empty. A Read that
	// is blocked when the last node ends is left behind.
	Stdin io.Reader
	// Timeout limits each node, from when its command starts. Zero means no limit.
	Timeout time.Duration
	// Fanout is the most nodes at work at once, taken in order. Zero means all.
	Fanout int

	// Output, if set, is called as each node is reached, and says where its output
	// goes; a nil writer discards. The two may be written concurrently. A slow
	// writer slows that command, and one that fails stops it.
	Output func(node string) (stdout, stderr io.Writer)
	// Done, if set, is called once for each node, after its last output. Calls of
	// Output and Done for different nodes may be concurrent.
	Done func(Result)
}

func (c Command) check() error {
	switch {
	case strings.TrimSpace(c.Line) == "":
		return errors.New("the command is empty")
	case len(c.Line) > exec.MaxLine:
		return fmt.Errorf("the command is longer than %d KiB; send a script on stdin instead", exec.MaxLine>>10)
	case strings.ContainsRune(c.Line, 0):
		return errors.New("the command holds a NUL byte")
	case c.Timeout < 0 || c.Fanout < 0:
		return errors.New("the time limit and the fan-out cannot be negative")
	}
	return nil
}

// Run runs a command on every node, and returns the results in the order of Nodes.
// The error is an [*Error] if some node did not end OK; after any other, nothing ran.
// If ctx ends, so do the commands, with all that they started.
func (c *Cluster) Run(ctx context.Context, command Command) ([]Result, error) {
	if err := command.check(); err != nil {
		return nil, err
	}
	r := run{Command: command, count: len(c.nodes)}
	work := Work{Service: exec.Name, Agentless: true, Fanout: command.Fanout, On: r.on, Done: command.Done}
	if command.Stdin != nil {
		var store spool.Store
		defer store.Close()
		r.input = store.NewTee(command.Stdin, len(c.nodes))
		work.Unreached = func(int) { r.input.Reader().Close() }
	}
	return c.Do(ctx, work)
}

type run struct {
	Command
	count int
	input *spool.Tee
}

func (r *run) on(ctx context.Context, rank int, contact tree.Contact, result *Result) service.Outcome {
	command := exec.Command{
		Line: r.Line, Node: result.Node, Rank: rank, Count: r.count, Timeout: r.Timeout,
		Stdout: capture{&result.Stdout}, Stderr: capture{&result.Stderr},
	}
	if r.input != nil {
		stdin := r.input.Reader()
		defer stdin.Close()
		command.Stdin = stdin
	}
	if r.Output != nil {
		stdout, stderr := r.Output(result.Node)
		command.Stdout, command.Stderr = cmp.Or(stdout, io.Discard), cmp.Or(stderr, io.Discard)
	}
	return exec.Run(ctx, contact, command)
}

type capture struct{ into *[]byte }

func (c capture) Write(p []byte) (int, error) {
	if len(*c.into)+len(p) > MaxCapture {
		return 0, fmt.Errorf("more than the %d MiB that a Result holds", MaxCapture>>20)
	}
	*c.into = append(*c.into, p...)
	return len(p), nil
}
