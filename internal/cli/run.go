package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/cli/report"
)

type runFlags struct {
	reachFlags
	timeout                        time.Duration
	gather, diff, noLabel, noStdin bool
	outdir                         string
}

func (a *App) runCommand() *cobra.Command {
	var r runFlags
	cmd := &cobra.Command{
		Use:   "run [flags] COMMAND...",
		Short: "Run a command on every node",
		Long: `Run a command on every node. Flags come first; all after them goes to the remote shell.

The exit code is 0 if every node succeeded, 1 if the command failed somewhere,
2 if nothing ran, and 3 if a node was unreachable, lost or timed out.`,
		Example: `  huddle run -w 'n[01-64]' -b uname -r
  huddle run -g compute --timeout 30s 'df -h | grep scratch'
  huddle run --local 4 'echo I am $HUDDLE_NODE'`,
		DisableFlagsInUseLine: true,
		RunE:                  func(cmd *cobra.Command, args []string) error { return a.run(cmd.Context(), &r, args) },
	}
	r.addTo(cmd, a)
	f := cmd.Flags()
	f.SetInterspersed(false)
	f.BoolVarP(&r.gather, "gather", "b", false, "print equal outputs once, at the end")
	f.BoolVar(&r.diff, "diff", false, "show how outputs differ from the most common one")
	f.Var((*word)(&r.outdir), "outdir", "keep each node's output in a file in this `FOLDER`")
	f.BoolVarP(&r.noLabel, "no-label", "N", false, "do not put the node's name before each line")
	f.BoolVarP(&r.noStdin, "no-stdin", "n", false, "do not send stdin to the nodes")
	f.Var((*duration)(&r.timeout), "timeout", "end the command on a node after this `TIME`")
	return cmd
}

func (a *App) run(ctx context.Context, r *runFlags, args []string) error {
	gathers := r.gather || r.diff
	switch {
	case len(args) == 0:
		return errors.New("no command to run; try: huddle run --local 2 hostname")
	case gathers && a.json, r.noLabel && (gathers || a.json):
		return errors.New("choose one of -N, --json, and -b or --diff")
	}
	c, err := r.open(ctx, a.console)
	if err != nil {
		return err
	}
	defer c.Close()

	var printer report.Printer = &report.Lines{Console: a.console, Labelled: !r.noLabel}
	if a.json {
		printer = &report.JSON{Console: a.console}
	} else if gathers {
		printer = &report.Gather{Console: a.console, Nodes: c.Nodes(), Diff: r.diff}
	}
	if r.outdir != "" {
		files, err := report.NewOutdir(a.console, r.outdir, c.Nodes())
		switch {
		case err != nil:
			return fmt.Errorf("--outdir: %w", err)
		case a.json || gathers || r.noLabel:
			printer = report.Both{files, printer}
		default:
			printer = files
		}
	}
	command := cluster.Command{Line: strings.Join(args, " "), Timeout: r.timeout, Fanout: r.fanout}
	if !r.noStdin && !r.stdin.used && isInput(os.Stdin) {
		command.Stdin = os.Stdin
	}
	return a.execute(ctx, c, command, printer)
}

// isInput is false for a terminal, for the unreadable file that nohup puts in its place,
// and for /dev/null, whose end would cost each node a message.
func isInput(file *os.File) bool {
	info, _ := file.Stat()
	if null, err := os.Stat(os.DevNull); err == nil && os.SameFile(info, null) {
		return false
	}
	flags, err := unix.FcntlInt(file.Fd(), unix.F_GETFL, 0)
	return err == nil && flags&unix.O_ACCMODE != unix.O_WRONLY && !report.IsTerminal(file)
}
