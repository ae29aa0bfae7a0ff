package exec

import (
	"context"
	"os"
	osexec "os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/link"
)

// quietShells read no start-up file for -c, so they need no preamble.
var quietShells = []string{"sh", "dash", "ash"}

// systemFolders hold the programs that the agent starts without a shell. It can send no sign of
// life while a program loads, and any other may be on a file server that is slow to answer.
var systemFolders = []string{"/usr/bin", "/bin", "/usr/sbin", "/sbin"}

// StartsPromptly reports whether Serve starts only programs of the system's own folders.
func StartsPromptly() bool {
	return slices.Contains(systemFolders, filepath.Dir(connect.Origin{}.Shell()))
}

// Serve is the node's side: it runs one command.
func Serve(stream *link.Stream) error { return serve(stream, request.start) }

// ServeProgram answers Run for another service, which chooses the program that carries
// out the line. Afterwards the stream may still be sent on.
func ServeProgram(stream *link.Stream, program func(line string, environment []string) (*osexec.Cmd, error)) error {
	return serve(stream, func(r request) (child *connect.Child, noisy bool, err error) {
		cmd, err := program(string(r.Line), r.Environment)
		if err == nil {
			child, err = connect.Spawn(cmd)
		}
		return child, false, err
	})
}

func serve(stream *link.Stream, start func(request) (child *connect.Child, noisy bool, err error)) error {
	var r request
	if err := stream.RecvJSON(kindStart, &r); err != nil {
		return err
	}
	child, noisy, err := start(r)
	if err != nil {
		return stream.SendJSON(kindEnding, ending{NotRun: err.Error()})
	}
	defer child.Close()

	stopping, stop := context.WithCancel(stream.Context())
	defer stop()
	if r.Timeout > 0 {
		defer time.AfterFunc(r.Timeout, stop).Stop()
	}
	input := NewInput()
	go listen(stream, input, stop)

	stdout, stderr := child.Pipes()
	var p prelude
	var copying sync.WaitGroup
	copyStderr := connect.Pump
	if noisy {
		copyStderr = p.copyStderr
	}
	copying.Go(func() { copyOutput(stream.Writer(kindStderr), stderr, copyStderr) })
	copying.Go(func() {
		if noisy {
			if p.readPid(stdout); p.pid == 0 {
				return
			}
			letGo(child)
		}
		go input.Feed(child.Stdin(), stream, kindTaken)
		CopyOutput(stream.Writer(kindStdout), stdout)
	})

	end, err := outlast(stopping, stream.Context(), child)
	if err != nil {
		return err
	}
	if err := Linger(child); err != nil {
		return err
	}
	copying.Wait()
	if noisy && p.pid == 0 && !end.Stopped {
		end = p.refusal(end.Exit, stream.Writer(kindStdout), stream.Writer(kindStderr))
	}
	return stream.SendJSON(kindEnding, end)
}

// start runs the line. If the shell is noisy, it is still held back by the preamble.
func (r request) start() (child *connect.Child, noisy bool, err error) {
	shell, line, environment := connect.Origin{}.Shell(), string(r.Line), append(os.Environ(), r.Environment...)
	if noisy = !slices.Contains(quietShells, filepath.Base(shell)); noisy {
		line = preamble + line
	} else if cmd := (connect.Origin{}).Plain(line); cmd != nil && slices.Contains(systemFolders, filepath.Dir(cmd.Path)) {
		cmd.Env = environment
		if child, err := connect.Spawn(cmd); err == nil {
			return child, false, nil
		}
	}
	cmd := osexec.Command(shell, "-c", line)
	cmd.Args[0], cmd.Env = filepath.Base(shell), environment
	child, err = connect.Spawn(cmd)
	return child, noisy, err
}

// outlast waits for the child, and ends it first if stopping ends. A child that
// cannot be killed is given up when nobody is left to tell.
func outlast(stopping, listening context.Context, child *connect.Child) (ending, error) {
	defer tether(child.Pid())()
	select {
	case <-child.Done():
		exit, err := child.Wait()
		return ending{Exit: exit}, err
	case <-stopping.Done():
	}
	EndSession(child.Pid())
	select {
	case <-child.Done():
		return ending{Stopped: true}, nil
	case <-listening.Done():
		return ending{}, context.Cause(listening)
	}
}

// listen closes input only at the true end of the root's input.
func listen(stream *link.Stream, input chan<- []byte, stop func()) {
	defer stop()
	for {
		m, err := stream.Recv()
		switch {
		case err != nil || m.Kind == kindStop || input == nil:
			return
		case m.Kind == kindStdinEnd:
			close(input)
			input = nil
		default:
			input <- m.Data
		}
	}
}
