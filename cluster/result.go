package cluster

import (
	"fmt"
	"time"
)

// A State is how a node ended.
type State string

// Every node ends in exactly one of these.
const (
	// OK means that the command exited with 0 and all its output was delivered.
	OK State = "ok"
	// Failed means another exit code or a signal, or that the command's input or
	// output could not be carried; or that some file was not copied.
	Failed State = "failed"
	// Timeout means that the command was still running at its time limit.
	Timeout State = "timeout"
	// Unreachable means that the command never started.
	Unreachable State = "unreachable"
	// Lost means that the command may have started, and its outcome is unknown.
	Lost State = "lost"
	// Cancelled means that the context ended or the cluster was closed first.
	Cancelled State = "cancelled"
)

// A Result is how a command or a copy ended on one node.
type Result struct {
	Node  string
	State State
	// Started is false if the command certainly never ran.
	Started bool
	// Exit is the exit code, or -1 if there is none.
	Exit int
	// Signal, such as "KILL", is what the command died of, if anything.
	Signal string
	// Err says what went wrong, unless Exit or Signal does.
	Err error
	// Stdout and Stderr hold the output if the command had no Output function.
	Stdout, Stderr []byte
	// Copied is set by Put and Get.
	Copied Copied
	// Via lists the relays between the root and the node.
	Via []string
	// Login is how long the login took, which may have been for an earlier command.
	// Duration is how long the command did.
	Login, Duration time.Duration
}

// Cause says in a few words why the state is not OK.
func (r Result) Cause() string {
	switch {
	case r.Err != nil:
		return r.Err.Error()
	case r.Signal != "":
		return "signal " + r.Signal
	}
	return fmt.Sprint("exit ", r.Exit)
}

// An Error is returned by Run, Put and Get when some node did not end OK.
type Error struct {
	// Results are those of the nodes concerned.
	Results []Result
}

func (e *Error) Error() string {
	first := e.Results[0]
	text := fmt.Sprintf("%s: %s: %s", first.Node, first.State, first.Cause())
	if others := len(e.Results) - 1; others > 0 {
		text += fmt.Sprintf(" (and %d more)", others)
	}
	return text
}

// Unwrap returns the nodes' errors.
func (e *Error) Unwrap() (errs []error) {
	for _, result := range e.Results {
		if result.Err != nil {
			errs = append(errs, result.Err)
		}
	}
	return errs
}
