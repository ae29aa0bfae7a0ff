package terminal

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service"
)

// A Size is that of a window, in characters.
type Size struct{ Rows, Columns uint16 }

// Settings describe the user's terminal to the node.
type Settings struct {
	Size Size
	// Environment holds NAME=VALUE pairs, such as TERM's.
	Environment []string
	// Language is the value of LANG, for a node that sets none.
	Language string
	// Erase is what the backspace key sends. Zero means DEL.
	Erase byte
}

// A Terminal is the user's end.
type Terminal struct {
	Settings
	// Keys may have a Read still blocked when Attach returns. Its end is a hang-up.
	Keys    io.Reader
	Screen  io.Writer
	Resized <-chan Size
}

type exitReport struct {
	Exit   connect.Exit
	NotRun string `json:",omitempty"`
}

var errHungUp = errors.New("the terminal hung up")

// Attach joins a terminal to a new login shell, and returns when that has exited.
func Attach(ctx context.Context, stream *link.Stream, t Terminal) service.Outcome {
	if err := stream.SendJSON(kindAttach, t.Settings); err != nil {
		return service.Outcome{Err: err}
	}
	defer stream.Close(nil)
	defer context.AfterFunc(ctx, func() { stream.Close(context.Cause(ctx)) })()
	go func() {
		if connect.Pump(stream.Writer(kindData), t.Keys) != nil {
			stream.Close(errHungUp)
		}
	}()
	go func() {
		for {
			select {
			case size := <-t.Resized:
				_ = stream.SendJSON(kindResize, size) // show learns of a dead stream
			case <-stream.Context().Done():
				return
			}
		}
	}()
	end, err := show(stream, t.Screen)
	if end.NotRun != "" {
		return service.Outcome{Err: fmt.Errorf("%.*s", link.MaxReason, end.NotRun)}
	}
	return service.Outcome{Started: true, Exit: end.Exit, Err: err}
}

func show(stream *link.Stream, screen io.Writer) (end exitReport, err error) {
	for {
		m, err := stream.Recv()
		switch {
		case err != nil:
			return end, err
		case m.Kind == kindExit:
			err := m.Decode(&end)
			return end, err
		case m.Kind != kindData:
			return end, m.Unexpected()
		}
		if _, err := screen.Write(m.Data); err != nil {
			return end, service.Failure{Err: fmt.Errorf("output: %w", err)}
		}
	}
}
