package report

import (
	"bufio"
	"bytes"
	"io"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/spool"
)

// Lines prints each line as soon as it is whole.
type Lines struct {
	Console  *Console
	Labelled bool

	store   spool.Store
	running running[*lineWriter]
}

// Output implements Printer.
func (l *Lines) Output(node string) (stdout, stderr io.Writer) {
	label := ""
	if l.Labelled {
		label = node + ": "
	}
	return l.running.open(node,
		&lineWriter{l.Console.Out, label, l.store.NewBuffer()},
		&lineWriter{l.Console.Err, label, l.store.NewBuffer()})
}

// Done implements Printer.
func (l *Lines) Done(result cluster.Result) {
	for _, w := range l.running.close(result.Node) {
		w.finish()
	}
}

// Finish implements Printer.
func (l *Lines) Finish() { l.store.Close() }

type lineWriter struct {
	channel *Channel
	label   string
	begun   *spool.Buffer // the line that is not whole yet
}

func (w *lineWriter) Write(p []byte) (int, error) {
	end := bytes.LastIndexByte(p, '\n') + 1
	if end > 0 {
		if err := w.channel.print(func(out *bufio.Writer) error { return w.write(out, p[:end]) }); err != nil {
			return 0, err
		}
	}
	n, err := w.begun.Write(p[end:])
	return end + n, err
}

// write puts out the line that was begun, then lines, which continue it.
func (w *lineWriter) write(out *bufio.Writer, lines []byte) error {
	defer w.begun.Reset()
	out.WriteString(w.label)
	if _, err := w.begun.WriteTo(out); err != nil {
		return err
	}
	for w.label != "" {
		end := bytes.IndexByte(lines, '\n') + 1
		if end == len(lines) {
			break
		}
		out.Write(lines[:end])
		out.WriteString(w.label)
		lines = lines[end:]
	}
	out.Write(lines)
	return nil
}

// finish prints a last line that has no newline. Unlabelled output stays exact,
// and gets one only if something else follows.
func (w *lineWriter) finish() {
	if w.begun.Len() == 0 {
		return
	}
	w.channel.Print(func(out *bufio.Writer) error {
		if w.label != "" || w.channel.terminal {
			return w.write(out, []byte{'\n'})
		}
		*w.channel.unfinished = true
		return w.write(out, nil)
	})
}
