package exec

import (
	"context"
	"errors"
	osexec "os/exec"
	"sync"
	"time"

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
	go listen(stream, make(chan []byte, stdinPieces), stop)
	stdout, stderr := child.Pipes()
	var copying sync.WaitGroup
	copying.Go(func() { sendOutput(stream.Writer(kindStdout), stdout, connect.Pump) })
	copying.Go(func() { sendOutput(stream.Writer(kindStderr), stderr, connect.Pump) })

	end, err := outlast(stopping, stream.Context(), child)
	deadline := time.Now().Add(linger)
	if err := errors.Join(err, stdout.SetReadDeadline(deadline), stderr.SetReadDeadline(deadline)); err != nil {
		return err
	}
	copying.Wait()
	return stream.SendJSON(kindEnding, end)
}

// EndSession ends every process of a session, as when a command is stopped.
func EndSession(session int) { endSession(session) }
