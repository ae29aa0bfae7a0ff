package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"unicode"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/job/shell"
	"github.com/huddle-hpc/huddle/nodeset"
)

const shellHelp = `:nodes            show the nodes and their folders
:nodes SET        work on these nodes instead
:add SET          work on these too
:remove SET       leave these out; they keep their state
:release          let held nodes run lines again, where they are
:stream [LINE]    print output as it comes: for this line, or from now on
:gather [LINE]    print equal outputs once: for this line, or from now on
:help             show this
:quit             leave; so do exit and Ctrl-D`

var errQuit = errors.New("quit")

// A shellRunner carries out what is typed at the prompt or read from a script.
type shellRunner struct {
	*App
	session *shell.Session
	stream  bool
	pending string // the lines so far of an unfinished command
	until   string // it cannot end at a line that lacks this
	ran     bool
	advised bool // on what to do about held nodes, since they last were
}

// enter takes one line. Its error is a *cluster.Error if the line ran and has been reported.
func (r *shellRunner) enter(ctx context.Context, line string) error {
	if r.pending != "" && !strings.Contains(line, r.until) {
		r.pending += line + "\n"
		return nil
	}
	line, r.pending = r.pending+line, ""
	stream, command := r.stream, line
	word, rest := cutWord(line)
	switch {
	case (word == ":stream" || word == ":gather") && rest != "":
		stream, command = word == ":stream", rest
	case len(word) > 1 && word[0] == ':' && unicode.IsLetter(rune(word[1])):
		return r.direct(word, strings.TrimSpace(rest))
	case word == "" || word[0] == '#':
		return nil
	}
	err := shell.Check(command)
	if unfinished, is := errors.AsType[shell.Unfinished](err); is {
		r.pending, r.until = line+"\n", unfinished.Until
		return nil
	} else if err != nil {
		return err
	}
	return r.runLine(ctx, command, stream)
}

func (r *shellRunner) isExit(line string) bool {
	word, _ := cutWord(line)
	return r.pending == "" && (word == "exit" || word == "logout")
}

func cutWord(line string) (word, rest string) {
	line = strings.TrimLeft(line, " \t")
	if end := strings.IndexAny(line, " \t"); end >= 0 {
		return line[:end], strings.TrimLeft(line[end:], " \t")
	}
	return line, ""
}

// direct carries out one of the shell's own commands.
func (r *shellRunner) direct(word, set string) error {
	change := map[string]func(string) error{":nodes": r.session.Replace, ":add": r.session.Add, ":remove": r.session.Remove}[word]
	switch {
	case change != nil && set != "":
		return change(strings.Trim(set, `'"`)) // no shell reads it, but habit will quote it
	case word == ":nodes":
		r.showNodes()
	case change != nil:
		return fmt.Errorf("%s needs a node set", word)
	case word == ":stream" || word == ":gather":
		r.stream = word == ":stream"
	case word == ":release" && set == "":
		r.session.Release()
	case word == ":help":
		r.console.Out.Printf("%s", shellHelp)
	case word == ":quit":
		return errQuit
	default:
		return fmt.Errorf("there is no command %.80q; :help lists them", strings.TrimSpace(word+" "+set))
	}
	return nil
}

func (r *shellRunner) showNodes() {
	for _, g := range r.session.Groups() {
		set := nodeset.Of(g.Nodes...).String()
		if r.json {
			text, _ := json.Marshal(map[string]any{"nodes": set, "folder": g.Folder, "held": string(g.Held), "down": g.Down})
			r.console.Out.Printf("%s", text)
			continue
		}
		line := fmt.Sprintf("%s (%d): %s", set, len(g.Nodes), cmp.Or(g.Folder, "not reached yet"))
		if g.Down {
			line += "; down"
		}
		if g.Held != "" {
			line += "; " + g.Held.Error()
		}
		r.console.Out.Printf("%s", report.OneLine(line))
	}
}

// A watchedPrinter also takes nodes off the progress line.
type watchedPrinter struct {
	report.Printer
	progress *report.Progress
}

func (w watchedPrinter) Done(result cluster.Result) {
	w.Printer.Done(result)
	w.progress.Done(result.Node)
}

func (r *shellRunner) runLine(ctx context.Context, line string, stream bool) error {
	nodes := r.session.Nodes()
	limitGarbage(len(nodes))
	var printer report.Printer = &report.Gather{Console: r.console, Nodes: nodes}
	if r.json {
		printer = &report.JSON{Console: r.console}
	} else if stream {
		printer = &report.Lines{Console: r.console, Labelled: true}
	}
	progress := r.console.StartProgress(nodes)
	results, err := r.session.Run(ctx, line, watchedPrinter{printer, progress})
	progress.Stop()
	printer.Finish()
	r.ran = r.ran || results != nil
	held := slices.ContainsFunc(results, func(result cluster.Result) bool { return errors.As(result.Err, new(shell.Held)) })
	if err != nil && results != nil && !r.json && !errors.Is(context.Cause(ctx), syscall.EPIPE) {
		r.console.Summarize(results)
		if held && !r.advised {
			r.console.Err.Printf("huddle: a held node still takes pwd, or cd with a full path; :release lets it go on as it is")
		}
	}
	r.advised = held
	return err
}
