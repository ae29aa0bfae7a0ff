package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/await"
	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/terminal"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// plainScreen undoes what a full-screen program had no chance to: the second screen, a
// hidden cursor, reports of the mouse and of pastes, the keypad's mode and colours.
const plainScreen = "\x1b[?1047l\x1b[?25h\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?2004l\x1b[?1l\x1b>\x1b[0m\r\n"

// attach joins this terminal to a login shell on the cluster's one node.
func (a *App) attach(ctx context.Context, c *cluster.Cluster) error {
	a.stopOn(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	progress := a.console.StartProgress(c.Nodes())
	stopProgress := sync.OnceFunc(progress.Stop)
	results, err := c.Do(ctx, cluster.Work{
		Service: terminal.Name,
		On: func(ctx context.Context, _ int, contact tree.Contact, result *cluster.Result) service.Outcome {
			stopProgress()
			return attachTo(ctx, contact, result.Node)
		},
	})
	stopProgress()
	var failed *cluster.Error
	switch {
	case !errors.As(err, &failed):
		return err
	case results[0].Err != nil:
		a.console.Err.Printf("huddle: %s", report.OneLine(err.Error()))
		return err
	case results[0].Signal != "":
		return QuietExit(128 + int(unix.SignalNum("SIG"+results[0].Signal)))
	}
	return QuietExit(cmp.Or(results[0].Exit&0xff, ExitFailed))
}

// attachTo comes after the login, which may have to ask for a passphrase.
func attachTo(ctx context.Context, contact tree.Contact, node string) service.Outcome {
	t := terminal.Terminal{Keys: os.Stdin, Screen: os.Stdout}
	t.Language = os.Getenv("LANG")
	t.Environment = []string{"TERM=" + cmp.Or(os.Getenv("TERM"), "dumb"), "HUDDLE_NODE=" + node, "HUDDLE_RANK=0", "HUDDLE_COUNT=1"}
	if modes, err := unix.IoctlGetTermios(int(os.Stdin.Fd()), unix.TCGETS); err == nil {
		t.Erase = modes.Cc[unix.VERASE]
	}
	sizes := make(chan terminal.Size, 1)
	latest := func() (size terminal.Size) {
		select {
		case size = <-sizes:
		default:
		}
		return size
	}
	defer report.WatchSize(os.Stdin, func(columns, rows int) {
		latest() // is out of date
		sizes <- terminal.Size{Rows: uint16(rows), Columns: uint16(columns)}
	})()
	t.Size, t.Resized = latest(), sizes

	restore, err := report.MakeRaw(os.Stdin)
	if err != nil {
		return service.Outcome{Err: err}
	}
	defer restore()
	// A signal must restore the terminal even if a write to stdout is stuck.
	outcome, err := await.Call(ctx, func() (service.Outcome, error) { return terminal.Attach(ctx, contact.Stream, t), nil }, nil)
	if err != nil {
		outcome = service.Outcome{Started: true, Err: err}
	}
	if outcome.Started && (outcome.Err != nil || outcome.Exit.Signal != "") && report.IsTerminal(os.Stdout) {
		fmt.Print(plainScreen)
	}
	return outcome
}
