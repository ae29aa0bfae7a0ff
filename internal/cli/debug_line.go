package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/job/debug"
	"github.com/huddle-hpc/huddle/internal/job/mpi"
)

const debugHelp = `A command goes to the ranks in focus, or to those in front of it, as in [0-3] next.
  focus RANKS        choose ranks, such as 0-3,8 or all
  break, next, step, finish, continue, print, ...
                     any command of gdb's; one that ends in & does not wait
  interrupt          stop the ranks that are running, as Ctrl-C does
  wait [any] [TIME]  wait until all the ranks have stopped, or one has
  bt                 merge the stacks into a tree; stacks all also shows the inside of MPI
  locals             print each variable once for each value
  status, ranks      say what the ranks are doing; list their nodes and pids
  detach             let ranks that were attached to run on
  quit               kill a job that was launched, or detach from any other`

// A debugger carries out the lines of huddle debug.
type debugger struct {
	*App
	flags       *debugFlags
	commands    *os.File
	interactive bool
	printer     *report.Debugger
	prompt      report.LivePrompt
	onInterrupt atomic.Pointer[func()]

	session    *debug.Session
	all, focus []int
	block      string // the lines of a command that lacks its end
	code       int
	failed     bool // the job has, and that was said
}

// live returns the ranks that are still under the debugger.
func (d *debugger) live() (ranks []int) {
	for _, a := range d.session.Status(d.all) {
		if !a.State.Over() {
			ranks = append(ranks, a.Ranks...)
		}
	}
	return ranks
}

// show prints answers, and notes what they mean for the exit code.
func (d *debugger) show(command string, answers []debug.Answer) {
	d.printer.Answers(command, answers)
	for _, a := range answers {
		if a.State == debug.Lost {
			d.code = ExitUnknown
		} else if a.Failed() {
			d.code = max(d.code, ExitFailed)
		}
	}
	if err := d.session.Failure(); err != nil && !d.failed {
		d.failed, d.code = true, max(d.code, ExitFailed)
		if failure := new(mpi.Failure); errors.As(err, &failure) && failure.Rank < 0 && failure.Code == ExitUnknown {
			d.code = ExitUnknown
		}
		d.conclude(fmt.Errorf("the job has ended: %w", err))
	}
}

// address cuts the ranks off the front of a line.
func (d *debugger) address(line string) (ranks []int, command string, err error) {
	if line = strings.TrimSpace(line); !strings.HasPrefix(line, "[") {
		return d.focus, line, nil
	}
	set, command, closed := strings.Cut(line[1:], "]")
	if command = strings.TrimSpace(command); !closed || command == "" {
		return nil, "", errors.New("expected ranks and a command, as in [0-3] next")
	}
	ranks, err = d.session.Select(set)
	return ranks, command, err
}

// enter takes a line. An error is errQuit, or says that the line was refused.
func (d *debugger) enter(ctx context.Context, line string) error {
	line, d.block = d.block+line, ""
	ranks, command, err := d.address(line)
	switch {
	case strings.Contains(line, "\r"):
		return errors.New("a carriage return stands inside the line; lines must end in a newline")
	case err != nil, command == "", command[0] == '#':
		return err
	case debug.Unfinished(command) && len(command) <= debug.MaxCommand:
		d.block = line + "\n"
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	giveUp := func() { cancel() }
	interrupt := func() {
		d.session.Interrupt(ranks)
		d.onInterrupt.Store(&giveUp)
	}
	d.onInterrupt.Store(&interrupt)

	answers, err := d.dispatch(ctx, ranks, command)
	d.show(command, answers)
	switch {
	case errors.Is(err, debug.ErrNoneStopped):
		if slices.ContainsFunc(answers, func(a debug.Answer) bool { return a.State == debug.Running }) {
			err = fmt.Errorf("%w; interrupt stops them", err)
		}
		d.code = max(d.code, ExitFailed)
	case errors.Is(err, context.DeadlineExceeded):
		d.code, err = ExitUnknown, errors.New("the time to wait ran out")
	case errors.Is(err, context.Canceled):
		return nil
	default:
		return err
	}
	d.conclude(err)
	return nil
}

func (d *debugger) dispatch(ctx context.Context, ranks []int, command string) ([]debug.Answer, error) {
	s := d.session
	switch c := debug.ParseCommand(command); {
	case c.Is("q.uit exi.t"):
		return nil, errQuit
	case c.Is("foc.us"):
		focus, err := s.Select(c.Rest)
		if err == nil {
			d.focus = focus
		}
		return nil, err
	case c.Is("wait"):
		return d.wait(ctx, ranks, strings.Fields(c.Rest))
	case c.Is("bt where ba.cktrace stacks") && c.Rest == "", c == debug.Command{Word: "stacks", Rest: "all"}:
		tree, answers, err := s.Stacks(ctx, ranks, c.Rest != "")
		if d.show(command, answers); len(tree.Ranks) > 0 {
			d.printer.Stacks(command, tree, s.Processes())
		}
		return nil, err
	case c.Is("h.elp") && c.Rest == "":
		d.console.Err.Printf("%s\nhelp COMMAND asks gdb.", debugHelp)
		return nil, nil
	case !c.Is("interr.upt det.ach disc.onnect status ranks locals stacks"):
		return s.Do(ctx, ranks, command)
	case c.Rest != "":
		return nil, fmt.Errorf("unexpected %.40q: ranks go in front, as in [0-3] %s", c.Rest, c.Word)
	case c.Is("interr.upt"):
		s.Interrupt(ranks)
		return s.Settle(ctx, ranks), nil
	case c.Is("status"):
		return s.Status(ranks), nil
	case c.Is("locals"):
		return s.Variables(ctx, ranks, debug.Scope{})
	case c.Is("ranks"):
		d.printer.Processes(command, slices.DeleteFunc(s.Processes(), func(p debug.Process) bool {
			_, found := slices.BinarySearch(ranks, p.Rank)
			return !found
		}))
		return nil, nil
	}
	return s.Detach(ctx, ranks)
}

func (d *debugger) wait(ctx context.Context, ranks []int, words []string) ([]debug.Answer, error) {
	first := len(words) > 0 && words[0] == "any"
	if first {
		words = words[1:]
	}
	if len(words) > 0 {
		var limit duration
		if err := limit.Set(strings.Join(words, " ")); err != nil {
			return nil, fmt.Errorf("wait [any] [TIME]: %w", err)
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(limit))
		defer cancel()
	}
	return d.session.Wait(ctx, ranks, first)
}
