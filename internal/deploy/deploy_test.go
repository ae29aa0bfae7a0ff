package deploy

import (
	"context"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/huddle-hpc/huddle/internal/connect"
)

// A deadLogin takes no input, as ssh does not once the node has stopped opening its window.
type deadLogin struct {
	connect.Login
	input *io.PipeWriter
}

type deadProcess struct {
	connect.Process
	input *io.PipeWriter
}

func (l deadLogin) Start(context.Context, string) (connect.Process, error) {
	return deadProcess{input: l.input}, nil
}
func (l deadLogin) Close()                  { l.input.Close() }
func (p deadProcess) Stdin() io.WriteCloser { return p.input }
func (deadProcess) Close()                  {}
func (deadProcess) Stdout() io.Reader       { return strings.NewReader("") }
func (deadProcess) Stderr() io.Reader       { return strings.NewReader("") }

func TestAWriteToADeadNodeIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, input := io.Pipe()
		_, err := Start(t.Context(), deadLogin{input: input}, connect.Target{}, nil, nil)
		if err == nil || err.Error() != "no answer in 10s" {
			t.Error(err)
		}
	})
}
