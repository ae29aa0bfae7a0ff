package report

import (
	"io"
	"sync"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/spool"
)

// A Printer shows the output of a run. Output and Done are as in cluster.Command.
type Printer interface {
	Output(node string) (stdout, stderr io.Writer)
	Done(cluster.Result)
	// Finish is called once, after the last Done.
	Finish()
}

// Both shows output in two ways.
type Both [2]Printer

// Output implements Printer.
func (b Both) Output(node string) (stdout, stderr io.Writer) {
	out0, err0 := b[0].Output(node)
	out1, err1 := b[1].Output(node)
	return io.MultiWriter(out0, out1), io.MultiWriter(err0, err1)
}

// Done implements Printer.
func (b Both) Done(result cluster.Result) {
	b[0].Done(result)
	b[1].Done(result)
}

// Finish implements Printer.
func (b Both) Finish() {
	b[0].Finish()
	b[1].Finish()
}

// running holds a Printer's two writers for each node that has not ended.
type running[W io.Writer] struct{ nodes sync.Map }

func (r *running[W]) open(node string, stdout, stderr W) (io.Writer, io.Writer) {
	r.nodes.Store(node, [2]W{stdout, stderr})
	return stdout, stderr
}

// close returns nothing for a node that was never reached.
func (r *running[W]) close(node string) []W {
	if writers, reached := r.nodes.LoadAndDelete(node); reached {
		pair := writers.([2]W)
		return pair[:]
	}
	return nil
}

// holder keeps each node's output until the node ends.
type holder struct {
	store   spool.Store
	running running[*spool.Buffer]
}

// Output implements Printer.
func (h *holder) Output(node string) (stdout, stderr io.Writer) {
	return h.running.open(node, h.store.NewBuffer(), h.store.NewBuffer())
}
