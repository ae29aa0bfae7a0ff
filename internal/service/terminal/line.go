package terminal

import (
	"context"
	"fmt"
	"time"

	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/exec"
	"github.com/huddle-hpc/huddle/internal/tree"
)

const (
	// MaxState is the most that a State's script may hold.
	MaxState = 1 << 20
	// maxFolder is Linux's limit on a path.
	maxFolder = 4096
	// reportPatience is how long a node has to report on a line that was stopped.
	reportPatience = 3 * time.Second
)

// A State is what a shell keeps from line to line. The zero State is a new login's.
type State struct {
	Folder string
	// Script restores variables, functions and settings. It comes from the node, so it
	// must go to no other.
	Script []byte
	// Status is the value of $?.
	Status int
}

// A Start is how a line begins.
type Start struct {
	State
	// Goal, if set, is a folder to go to first.
	Goal string
	// Anywhere runs the line even if the report will say Barred.
	Anywhere bool
}

// A Report says what a line did to the shell.
type Report struct {
	// Folder is where the shell was at the end. It is empty if the shell could not say,
	// as after exec or SIGKILL.
	Folder string `json:"-"`
	// Script is as in State. It is nil if the line's changes could not be kept.
	Script []byte `json:"-"`
	// Barred says that the goal, or without one the state's folder, could not be entered.
	Barred bool
	// Moves counts the changes of folder, and Stumbled says that the last try failed.
	Moves    int
	Stumbled bool
	// Exited says that the shell exited before the end of the line.
	Exited bool
	// Shell ran the line. Login is the user's own shell.
	Shell, Login string
}

// Folders are bytes on the wire, since JSON would force a string into UTF-8.
type (
	lineRequest struct {
		Folder, Goal []byte
		Anywhere     bool
		Status       int
		ScriptSize   int // the script follows
	}
	lineReport struct {
		Report
		Path       []byte
		Unchanged  bool
		ScriptSize int
	}
)

// RunLine runs a command, with no input, in a shell that has the given state.
func RunLine(ctx context.Context, contact tree.Contact, command exec.Command, from Start) (service.Outcome, Report) {
	stream := contact.Stream
	hangUp := func() { time.AfterFunc(reportPatience, func() { stream.Close(context.Cause(ctx)) }) }
	stop := context.AfterFunc(ctx, hangUp)
	err := sendWithScript(stream, kindLine, lineRequest{[]byte(from.Folder), []byte(from.Goal), from.Anywhere, from.Status, len(from.Script)}, from.Script)
	if stop(); err != nil {
		return service.Outcome{Err: err}, Report{}
	}
	outcome := exec.Run(ctx, contact, command)
	if !outcome.Started {
		return outcome, Report{}
	}
	defer context.AfterFunc(ctx, hangUp)()
	// Without a report the outcome still stands, and the caller sees no folder.
	var r lineReport
	if stream.RecvJSON(kindReport, &r) != nil || len(r.Path) > maxFolder || len(r.Shell)+len(r.Login) > maxFolder {
		return outcome, Report{}
	}
	if r.Folder, r.Script = string(r.Path), from.Script; !r.Unchanged {
		r.Script, _ = receiveScript(stream, r.ScriptSize)
	}
	return outcome, r.Report
}

func sendWithScript(stream *link.Stream, kind link.Kind, header any, script []byte) error {
	if err := stream.SendJSON(kind, header); err != nil {
		return err
	}
	_, err := stream.Writer(kindData).Write(script)
	return err
}

func receiveScript(stream *link.Stream, size int) (script []byte, err error) {
	for len(script) < size {
		m, err := stream.Recv()
		switch {
		case err != nil:
			return nil, err
		case m.Kind != kindData || len(m.Data) == 0:
			return nil, m.Unexpected()
		case len(script)+len(m.Data) > MaxState:
			return nil, fmt.Errorf("%w: the shell's state is too large", link.ErrProtocol)
		}
		script = append(script, m.Data...)
	}
	return script, nil
}
