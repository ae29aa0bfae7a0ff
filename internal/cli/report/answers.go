package report

import (
	"io"
	"strings"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/nodeset"
)

// Answers prints the nodes that succeeded: each with its time, or all as one set.
type Answers struct {
	Console *Console
	Folded  bool

	mu    sync.Mutex
	nodes []string
}

// Output implements Printer.
func (a *Answers) Output(string) (stdout, stderr io.Writer) { return io.Discard, io.Discard }

// Done implements Printer.
func (a *Answers) Done(result cluster.Result) {
	switch {
	case result.State != cluster.OK:
	case a.Folded:
		a.mu.Lock()
		defer a.mu.Unlock()
		a.nodes = append(a.nodes, result.Node)
	default:
		via := ""
		if len(result.Via) > 0 {
			via = " via " + strings.Join(result.Via, ", ")
		}
		a.Console.Out.Printf("%s: ok in %v%s", result.Node, (result.Login + result.Duration).Round(time.Millisecond), via)
	}
}

// Finish implements Printer.
func (a *Answers) Finish() {
	if len(a.nodes) > 0 {
		a.Console.Out.Printf("%s", nodeset.Of(a.nodes...))
	}
}
