package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/job/shell"
	"github.com/huddle-hpc/huddle/nodeset"
)

// converse runs the prompt until the user leaves.
func (r *shellRunner) converse(ctx context.Context) error {
	r.stopOn(syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT) // only a running line heeds it
	history, err := shell.OpenHistory()
	if err != nil {
		r.conclude(fmt.Errorf("this run's history will not be kept: %w", err))
	}
	defer history.Close()
	editor, err := report.NewEditor(os.Stdin, history)
	if err != nil {
		return err
	}
	defer editor.Close()
	r.session.Watched = func() bool { return !editor.TypedAhead() }

	for ctx.Err() == nil {
		r.interruptibly(ctx, editor, r.greet)
		line, err := editor.ReadLine(ctx, r.prompt())
		switch {
		case errors.Is(err, io.EOF) && r.pending == "", r.isExit(line):
			return nil
		case errors.Is(err, io.EOF), errors.Is(err, report.ErrDiscarded):
			r.pending = ""
			continue
		case err != nil:
			return err
		}
		history.Remember(line)
		r.interruptibly(ctx, editor, func(ctx context.Context) { err = r.enter(ctx, line) })
		if errors.Is(err, errQuit) {
			return nil
		}
		if err != nil && !errors.As(err, new(*cluster.Error)) {
			if editor.TypedAhead() {
				err = fmt.Errorf("%w; what was typed after it is dropped", err)
			}
			editor.DropTyped()
			r.conclude(err)
		}
	}
	return context.Cause(ctx)
}

// interruptibly lets Ctrl-C end some work, and not the program.
func (r *shellRunner) interruptibly(ctx context.Context, editor *report.Editor, work func(context.Context)) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, syscall.SIGINT)
	defer signal.Stop(interrupts)
	go func() {
		select {
		case <-interrupts:
			editor.ClearLine() // of the echoed ^C
			cancel(errInterrupted)
		case <-ctx.Done():
		}
	}()
	work(ctx)
}

// greet reaches new nodes, so that the prompt can say where they are.
func (r *shellRunner) greet(ctx context.Context) {
	nodes := r.session.Strangers()
	if len(nodes) == 0 {
		return
	}
	progress := r.console.StartProgress(nodes)
	results, err := r.session.Greet(ctx, func(result cluster.Result) { progress.Done(result.Node) })
	if progress.Stop(); err != nil && !r.json {
		r.console.Summarize(results)
	}
}

// prompt says where the next line will run.
func (r *shellRunner) prompt() string {
	if r.pending != "" {
		return "> "
	}
	nodes, folders := r.session.Nodes(), map[string]bool{}
	where, held, down := "", 0, 0
	for _, g := range r.session.Groups() {
		switch {
		case g.Down:
			down += len(g.Nodes)
		case g.Held != "":
			held += len(g.Nodes)
		case g.Folder != "":
			where, folders[g.Folder] = ":"+tail(report.Plain(g.Folder), 40), true
		}
	}
	if len(folders) > 1 {
		where = fmt.Sprintf(" in %d folders", len(folders))
	}
	if held > 0 {
		where += fmt.Sprintf(", %d held", held)
	}
	if down > 0 {
		where += fmt.Sprintf(", %d down", down)
	}
	set := nodeset.Of(nodes...).String()
	if len(set) > 30 {
		set = fmt.Sprint(len(nodes), " nodes")
	}
	return set + where + "> "
}

func tail(text string, length int) string {
	runes := []rune(text)
	if len(runes) > length {
		return "..." + string(runes[len(runes)-length+3:])
	}
	return string(runes)
}
