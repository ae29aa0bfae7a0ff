// Package terminal gives the root a shell on a node, in two ways.
//
// [Attach] runs the login shell on a pseudo-terminal, as ssh does. If the stream ends
// first, the terminal hangs up and every process of its session is ended.
//
// [RunLine] runs one line in bash, or in sh where there is no bash, and brings back the
// shell's [State], which the next line starts from. Nothing stays on the node between
// lines, so no line can wedge the next, and a state outlives a lost link or a reboot.
// In all else a line is a command of package exec.
package terminal

import (
	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/link"
)

// Name is the service's name.
const Name = "terminal"

const (
	// The root begins with one of these.
	kindAttach link.Kind = iota
	kindLine

	kindData // keys, the screen's output, or a piece of a state's script
	kindResize
	kindExit
	kindReport
)

// Serve is the node's side.
func Serve(stream *link.Stream) error {
	m, err := stream.Recv()
	switch {
	case err != nil:
		return err
	case m.Kind == kindAttach:
		return serveTerminal(stream, m)
	case m.Kind == kindLine:
		return serveLine(stream, m)
	}
	return m.Unexpected()
}

func loginShell() string { return connect.Origin{}.Shell() }
