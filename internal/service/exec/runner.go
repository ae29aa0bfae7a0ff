package exec

import (
	"context"
	"io"
	osexec "os/exec"
	"path/filepath"
	"slices"
	"sync"

	"github.com/huddle-hpc/huddle/internal/connect"
)

// unread lists the shells of sh's family, with what keeps each from its start-up files.
var unread = map[string][]string{"sh": nil, "dash": nil, "ash": nil, "ksh": nil, "bash": {"--norc"}, "zsh": {"-f"}}

// A Runner runs many lines on this machine, for a service that brings its own folder and
// environment. Their shell is the one named there if it is of sh's family, or else /bin/sh.
type Runner struct {
	origin connect.Origin
	shell  string
}

// NewRunner returns a runner.
func NewRunner(origin connect.Origin) Runner {
	shell, err := osexec.LookPath(origin.Shell())
	if _, known := unread[filepath.Base(shell)]; !known || err != nil {
		shell = "/bin/sh"
	}
	return Runner{origin, shell}
}

// Run runs a line with no input, and stops it when stopping ends. After an error it never
// started, unless it was stopped: then it would not die before waiting ended.
func (r Runner) Run(stopping, waiting context.Context, line string, variables []string, stdout, stderr io.Writer) (exit connect.Exit, stopped bool, err error) {
	child, err := r.start(line, append(r.origin.Environ(), variables...))
	if err != nil {
		return exit, false, err
	}
	defer child.Close()
	child.Stdin().Close()
	var copying sync.WaitGroup
	defer copying.Wait()
	outPipe, errPipe := child.Pipes()
	copying.Go(func() { CopyOutput(stdout, outPipe) })
	copying.Go(func() { CopyOutput(stderr, errPipe) })
	end, err := outlast(stopping, waiting, child)
	_ = Linger(child) // the pipes are open, so it cannot fail
	return end.Exit, end.Stopped || err != nil, err
}

func (r Runner) start(line string, environment []string) (*connect.Child, error) {
	if cmd := r.origin.Plain(line); cmd != nil {
		cmd.Env = environment
		if child, err := connect.Spawn(cmd); err == nil {
			return child, nil
		}
	}
	name := filepath.Base(r.shell)
	return connect.Spawn(&osexec.Cmd{
		Path: r.shell, Args: slices.Concat([]string{name}, unread[name], []string{"-c", "--", line}),
		Dir: r.origin.Dir, Env: environment,
	})
}
