// Package service holds what the services in its folders share: how they say what
// became of their work on a node.
package service

import (
	"errors"
	"fmt"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
)

// StopPatience is how long a node has to confirm that it has stopped its work.
const StopPatience = 3 * time.Second

// ErrTimeout says that work was stopped at its time limit.
var ErrTimeout = errors.New("still running")

// TimedOut is ErrTimeout with the limit.
func TimedOut(limit time.Duration) error { return fmt.Errorf("%w after %v", ErrTimeout, limit) }

// An Outcome is what is known of some work. If Err is nil, it ended by itself with
// Exit and all its output was delivered.
type Outcome struct {
	Started bool // false only if it certainly never ran
	Exit    connect.Exit
	Err     error
}

// A Failure is an error after which the state of the work is known. After any
// other, the node is lost.
type Failure struct{ Err error }

func (f Failure) Error() string { return f.Err.Error() }
func (f Failure) Unwrap() error { return f.Err }
