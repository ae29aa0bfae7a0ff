package exec

import (
	"context"
	"errors"
	osexec "os/exec"
	"sync"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/link"
)

// ServeProgram answers Run for another service, which chooses the program that carries
// out the line. The program gets no input. Afterwards the stream may still be sent on.
func ServeProgram(stream *link.Stream, program func(line string, environment []string) (*osexec.Cmd, error)) error {
	var r request
	if err := stream.RecvJSON(kindStart, &r); err != nil {
		return err
	}
	var child *connect.Child
	cmd, err := program(string(r.Line), r.Environment)
	if err == nil {
		child, err = connect.Spawn(cmd)
	}
	if err != nil {
		return stream.SendJSON(kindEnding, ending{NotRun: err.Error()})
	}
	defer child.Close()
	child.Stdin().Close()

	stopping, stop := context.WithCancel(stream.Context())
	defer stop()
	go listen(stream, NewInput(), stop)
	stdout, stderr := child.Pipes()
	var copying sync.WaitGroup
	copying.Go(func() { CopyOutput(stream.Writer(kindStdout), stdout) })
	copying.Go(func() { CopyOutput(stream.Writer(kindStderr), stderr) })

	end, err := outlast(stopping, stream.Context(), child)
	if err := errors.Join(err, Linger(child)); err != nil {
		return err
	}
	copying.Wait()
	return stream.SendJSON(kindEnding, end)
}
