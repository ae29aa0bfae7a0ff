// Package connect reaches one node.
//
// A Connector turns a Target into a Login, and a Login starts programs there.
// Connectors are safe for concurrent use. Their errors give the cause and leave
// out the node's name where they can, so that equal causes fold into one line.
package connect

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"
)

// A Target is a node and how to log in to it.
type Target struct {
	Host string
	User string // empty: the connector's default
	Port int    // zero: the connector's default

	// Timeout covers connecting, key exchange and login together. Time spent
	// waiting for a person's answer does not count. Zero means DefaultTimeout,
	// unless the connector's own configuration names a time.
	Timeout time.Duration
	// Silence is how long the node may send nothing before it counts as lost.
	Silence time.Duration
}

// DefaultTimeout is the time a login may take when nothing else is set.
const DefaultTimeout = 10 * time.Second

// Patience is the Timeout, or else the default.
func (t Target) Patience() time.Duration { return cmp.Or(t.Timeout, DefaultTimeout) }

// A Connector logs in to nodes.
type Connector interface {
	// Login reaches the target. The context ends the attempt, not the Login.
	Login(ctx context.Context, target Target) (Login, error)
	// Delegate prepares one login for a relay to carry out. The relay's
	// questions go to the returned Asker, which is nil if there will be none.
	// It does no network I/O. The error wraps ErrRootOnly if no relay can do it.
	Delegate(target Target) (Ticket, Asker, error)
}

// An Identifier is a Connector that can tell, without logging in, whether two logins
// would be the same.
type Identifier interface {
	Connector
	// Identify returns a text that differs if the machine, the account or the way there may.
	Identify(ctx context.Context, target Target) (string, error)
}

// ErrConnecting marks an attempt that ran out of time, or was ended, before the node
// had taken the connection.
var ErrConnecting = errors.New("while connecting")

// ErrRootOnly says that a login cannot be handed to a relay.
var ErrRootOnly = errors.New("only the root can make this login")

// A Ticket tells a relay how to make one login. It holds no secret.
type Ticket struct {
	Kind string
	Data json.RawMessage
}

// An Asker carries one question from a relay to the root and returns the answer.
// At the root, the question is untrusted input.
type Asker func(ctx context.Context, question []byte) (answer []byte, err error)

// A Redeemer makes the login that a ticket describes. It runs on the relay.
type Redeemer func(ctx context.Context, ticket Ticket, ask Asker) (Login, error)

// A Prompter asks the user for a secret. It fails when there is nobody to ask.
type Prompter func(ctx context.Context, prompt string) (string, error)

// A Login is an open way in to one node.
type Login interface {
	// Start runs a command line there. The context ends the attempt, not the Process.
	Start(ctx context.Context, line string) (Process, error)
	// Files counts the descriptors that the Login holds with one Process running.
	Files() int
	// Close logs out and makes all calls on its processes return.
	Close()
}

// A Direct login runs several command lines at once through the user's shell and
// reports their true exit status, so it can run a command without an agent. Once
// an output has been read from, nothing else arrives while more of it waits, except
// during a RoundTrip.
type Direct interface {
	Login
	// Reserve prepares for one Start that will need no answer from the server. If it
	// is not used, it lasts as long as the login.
	Reserve(ctx context.Context) (start func(line string) Process, err error)
	// RoundTrip returns once the server has answered a request.
	RoundTrip(ctx context.Context) error
	// Context ends, with the cause, when the connection does.
	Context() context.Context
}

// A Dedicable login can be given over to one process, which then costs less to hold.
type Dedicable interface {
	Login
	// Dedicate is Start for a process whose outputs are always read, and need no buffer.
	// Closing that process closes the login.
	Dedicate(ctx context.Context, line string) (Process, error)
}

// A Preinstalled login has the agent at hand, so nothing needs to be sent.
type Preinstalled interface {
	Login
	StartAgent(ctx context.Context) (Process, error)
}

// A Process is a program started through a Login.
type Process interface {
	Stdin() io.WriteCloser
	// Stdout and Stderr end in an error, not io.EOF, if a lost connection cut them short.
	Stdout() io.Reader
	Stderr() io.Reader
	// Wait returns as soon as the exit is known, which may be before the output
	// ends. It fails if the connection ends first. It may be called many times.
	Wait() (Exit, error)
	// Close gives the process up. Reads of its output return soon after.
	Close()
}

// An Exit is how a process ended.
type Exit struct {
	Code   int
	Signal string // such as "KILL"; empty if the process exited by itself
}
