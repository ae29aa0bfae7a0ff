package report

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/job/debug"
	"github.com/huddle-hpc/huddle/internal/job/stacks"
)

// Debugger prints a debugger's answers, and the output of its program.
type Debugger struct {
	console *Console
	json    bool
	prompt  *LivePrompt
	lines   Lines
}

// NewDebugger returns a printer that keeps the program's output above the prompt.
func NewDebugger(console *Console, asJSON bool, prompt *LivePrompt) *Debugger {
	return &Debugger{console, asJSON, prompt, Lines{Console: console, Labelled: true}}
}

// Answers prints what a command, if any, was answered with.
func (d *Debugger) Answers(command string, answers []debug.Answer) {
	for _, a := range answers {
		if d.json {
			d.console.Out.PrintJSON(struct {
				Command string `json:"command,omitempty"`
				debug.Answer
			}{command, a})
			continue
		}
		text := a.Text
		if a.Name != "" {
			text += a.Name + " = " + a.Value + "\n"
		}
		switch headline := describeRanks(a); {
		case a.Stop.Reason != "" && !a.State.Over():
			text = headline + "\n" + text
		case a.State == debug.Running && command == "" && text != "": // as from dprintf
		case headline != "" && a.Error == "":
			text += headline + "\n"
		}
		printUnder(d.console.Out, a.Ranks, text)
		if a.State == debug.Lost && a.Error != "" {
			printUnder(d.console.Err, a.Ranks, "lost: "+a.Error)
		} else if a.Error != "" {
			printUnder(d.console.Err, a.Ranks, "error: "+a.Error)
		}
	}
}

// printUnder indents every line but the first, so that a node cannot forge a label.
func printUnder(ch *Channel, ranks []int, text string) {
	if text = strings.TrimSuffix(text, "\n"); text != "" {
		label := "[" + stacks.FormatRanks(ranks) + "]"
		if first, _, several := strings.Cut(text, "\n"); several && strings.Contains(first, "  ") {
			text = "\n" + text // a table keeps its columns
		} else {
			label += " "
		}
		ch.Printf("%s%s", label, strings.ReplaceAll(text, "\n", "\n    "))
	}
}

func describeRanks(a debug.Answer) string {
	stop := a.Stop
	why := string(stop.Reason)
	switch stop.Reason {
	case "":
		if a.State == debug.Stopped {
			return ""
		}
		return string(a.State)
	case debug.Finished:
		return fmt.Sprint("exited with ", stop.Code)
	case debug.Killed:
		return strings.TrimSuffix("killed by "+Plain(stop.Signal), " by ")
	case debug.Signalled:
		why = "signal " + stop.Signal
	case debug.Breakpoint, debug.Watchpoint:
		why += fmt.Sprint(" ", stop.Number)
	}
	if why += ": "; stop.Inside != "" {
		why += "in " + stop.Inside + ", called from "
	}
	return Plain(why + frameText(stop.Frame))
}

// Stacks prints a merged tree.
func (d *Debugger) Stacks(command string, tree *stacks.Tree, processes []debug.Process) {
	if d.json {
		d.console.Out.PrintJSON(map[string]any{"command": command, "tree": tree.Calls})
		return
	}
	places := make([]stacks.Rank, len(processes))
	for i, p := range processes {
		places[i].Rank, places[i].Node, places[i].PID = p.Rank, p.Node, p.PID
	}
	d.console.Out.PrintStacks(tree, places)
}

// Processes says where each rank is.
func (d *Debugger) Processes(command string, processes []debug.Process) {
	if d.json {
		d.console.Out.PrintJSON(map[string]any{"command": command, "processes": processes})
		return
	}
	for _, p := range processes {
		d.console.Out.Printf("[%d] %s:%d %s", p.Rank, p.Node, p.PID, Plain(p.Program))
	}
}

type writerFunc func(p []byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }

// Output says where a rank's own output goes.
func (d *Debugger) Output(rank int) (stdout, stderr io.Writer) {
	stdout, stderr = d.lines.Output(fmt.Sprint("rank ", rank))
	above := func(name string, lines io.Writer) writerFunc {
		return func(p []byte) (n int, err error) {
			n = len(p)
			d.prompt.Above(func() {
				switch {
				case !d.json:
					n, err = lines.Write(p)
				case utf8.Valid(p):
					d.console.Out.PrintJSON(map[string]any{"rank": rank, name: string(p)})
				default:
					d.console.Out.PrintJSON(map[string]any{"rank": rank, name + "_base64": p})
				}
			})
			return n, err
		}
	}
	return above("stdout", stdout), above("stderr", stderr)
}

// Done follows a rank's last output.
func (d *Debugger) Done(rank int) {
	d.prompt.Above(func() { d.lines.Done(cluster.Result{Node: fmt.Sprint("rank ", rank)}) })
}

// Close follows the last Done.
func (d *Debugger) Close() { d.lines.Finish() }
