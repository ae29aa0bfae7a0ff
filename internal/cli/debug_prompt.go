package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/huddle-hpc/huddle/internal/await"
	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/job/debug"
	"github.com/huddle-hpc/huddle/internal/job/shell"
	"github.com/huddle-hpc/huddle/internal/job/stacks"
	"github.com/huddle-hpc/huddle/internal/service/exec"
)

// newsDelay lets ranks that stop at about the same time share a line.
const newsDelay = 250 * time.Millisecond

// heedSignals lets Ctrl-C end the start of a session, and later interrupt its ranks.
func (d *debugger) heedSignals() {
	d.stopOn(syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	abandon := func() { d.cancel(errInterrupted) }
	d.onInterrupt.Store(&abandon)
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, syscall.SIGINT)
	go func() {
		for range interrupts {
			d.console.Err.Printf("") // after the echoed ^C
			(*d.onInterrupt.Load())()
		}
	}()
}

// converse runs the prompt until the user leaves.
func (d *debugger) converse(ctx context.Context) error {
	history := &shell.History{} // of this run only
	editor, err := report.NewEditor(d.commands, history)
	if err != nil {
		return err
	}
	defer editor.Close()
	d.prompt.Editor, d.prompt.Text = editor, d.promptText
	for again := ""; ctx.Err() == nil; {
		line, err := d.readLine(ctx)
		switch {
		case errors.Is(err, io.EOF) && d.block == "":
			return nil
		case errors.Is(err, report.ErrDiscarded) && line == "" && d.block == "":
			line = "interrupt"
		case errors.Is(err, io.EOF), errors.Is(err, report.ErrDiscarded):
			d.block = ""
			continue
		case err != nil:
			return err
		case line == "" && d.block == "":
			line = again
		default:
			history.Remember(line)
		}
		if _, command, _ := d.address(line); debug.ParseCommand(command).Resumes() && d.block == "" {
			again = line
		} else {
			again = ""
		}
		if err := d.enter(ctx, line); errors.Is(err, errQuit) {
			return nil
		} else if err != nil {
			d.conclude(err)
		}
	}
	return context.Cause(ctx)
}

// readLine prints the ranks' news while it waits.
func (d *debugger) readLine(ctx context.Context) (string, error) {
	reading, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	defer func() { stop(); <-stopped }()
	go func() {
		defer close(stopped)
		for {
			changed := d.session.Changed()
			d.prompt.Above(func() { d.show("", d.session.News()) })
			select {
			case <-changed:
			case <-reading.Done():
			}
			select {
			case <-time.After(newsDelay):
			case <-reading.Done():
				return
			}
		}
	}()
	return d.prompt.ReadLine(ctx)
}

// promptText says where the next command will go, and how many ranks are not waiting for it.
func (d *debugger) promptText() string {
	if d.block != "" {
		return "> "
	}
	text := "[" + stacks.FormatRanks(d.focus) + "]"
	if len(text) > 30 {
		text = fmt.Sprintf("[%d ranks]", len(d.focus))
	}
	counts := map[debug.State]int{}
	for _, a := range d.session.Status(d.focus) {
		counts[a.State] += len(a.Ranks)
	}
	for _, state := range []debug.State{debug.Running, debug.Busy, debug.Exited, debug.Detached, debug.Lost} {
		if counts[state] > 0 {
			text += fmt.Sprintf(" %d %s", counts[state], state)
		}
	}
	return text + "> "
}

// runScript goes on after a command that fails, but not after one that it must refuse. A
// rank's news waits for a command to that rank, so the order of the answers is the script's.
func (d *debugger) runScript(ctx context.Context) error {
	lines := bufio.NewScanner(d.commands)
	lines.Buffer(nil, exec.MaxLine)
	for number := 1; ; number++ {
		line, err := await.Call(ctx, func() (string, error) { return nextLine(lines) }, nil)
		if number == 1 {
			line = strings.TrimPrefix(line, "\ufeff")
		}
		if err == nil {
			err = d.enter(ctx, line)
		}
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err == nil:
			continue
		case errors.Is(err, io.EOF) && d.block != "":
			d.code = max(d.code, ExitFailed)
			d.conclude(errors.New("the script ends inside a command, which lacks its end"))
		case !errors.Is(err, io.EOF) && !errors.Is(err, errQuit):
			d.code = max(d.code, ExitFailed)
			d.conclude(fmt.Errorf("line %d: %w; the rest was not run", number, err))
		}
		d.show("", d.session.News())
		return nil
	}
}
