package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/job/debug"
	"github.com/huddle-hpc/huddle/internal/job/mpi"
)

const promptPatience, scriptPatience = time.Second, 5 * time.Second

type debugFlags struct {
	mpiLine
	debug.Options
	attach        bool
	script, input string
}

func (a *App) debugCommands() []*cobra.Command {
	var f debugFlags
	cmd := &cobra.Command{
		Use:   "debug [OPTION...] PROGRAM [ARG...] | --attach [OPTION...] [PROGRAM | JOB | NODE:PID...]",
		Short: "Debug a parallel program, with gdb on every rank behind one prompt",
		Long: `Start a program as huddle mpi does, or attach to a running job, with gdb on every rank.
Ranks that give the same answer share a line. If stdin is not a terminal, its lines run as
a script, which exits with 1 if a command or a rank failed, and with 3 if a node was lost
or a wait ran out.

` + debugHelp,
		Example: `  huddle debug -n 4 ./a.out
  huddle debug --attach -w 'n[01-16]' solver
  huddle debug -f hosts --script steps.gdb ./solver input.dat`,
	}
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		if err := f.parse(cmd, words); err != nil {
			return err
		}
		return a.debug(cmd.Context(), &f)
	}
	f.addTo(cmd, a)
	flags := cmd.Flags()
	flags.Lookup("json").Usage = "print one JSON object an answer"
	flags.BoolVar(&f.attach, "attach", false, "attach to a running job, and let it run on afterwards")
	flags.Var((*word)(&f.script), "script", "read commands from this `FILE`")
	flags.Var((*word)(&f.input), "stdin", "give this `FILE` to rank 0 as its input")
	flags.Var((*word)(&f.GDB), "gdb", "run this `PROGRAM` on the nodes (default gdb)")
	flags.Var((*duration)(&f.Patience), "patience", "leave ranks running once none has stopped for this `TIME` (default 1s, or 5s in a script)")
	return []*cobra.Command{cmd}
}

func (a *App) debug(ctx context.Context, f *debugFlags) (err error) {
	d := &debugger{App: a, flags: f, commands: os.Stdin}
	if f.script != "" {
		if d.commands, err = os.Open(f.script); err != nil {
			return err
		}
		defer d.commands.Close()
	}
	d.printer = report.NewDebugger(a.console, a.json, &d.prompt)
	defer d.printer.Close()
	if d.interactive = report.IsTerminal(d.commands); d.interactive {
		f.Patience = cmp.Or(f.Patience, promptPatience)
		d.heedSignals()
	} else {
		f.Patience = cmp.Or(f.Patience, scriptPatience)
		a.CatchSignals()
	}
	if f.attach {
		return d.attach(ctx)
	}
	if len(f.programs) == 1 && len(f.program().Args) == 0 {
		return errors.New("name a program to debug, as in huddle debug -n 2 ./a.out, or use --attach")
	}
	return a.launch(ctx, &f.mpiLine, func(c *cluster.Cluster, job mpi.Job) error {
		if f.input != "" {
			input, err := os.Open(f.input)
			if err != nil {
				return err
			}
			defer input.Close()
			job.Stdin = input
		}
		job.Output, job.Done = d.printer.Output, d.printer.Done
		return d.run(ctx, func() (*debug.Session, error) { return debug.Launch(ctx, c, job, f.Options) })
	})
}

func (d *debugger) attach(ctx context.Context) error {
	f := d.flags
	if len(f.programs) > 1 || f.program().count > 0 || f.placing.PerNode > 0 || f.input != "" || f.send || f.timeout > 0 {
		return errors.New("--attach takes nodes and one job, and no options for starting one")
	}
	// Slurm ends a step with SIGKILL, and a gdb that dies so leaves its breakpoints in the job.
	f.viaSlurm = false
	c, choice, err := d.openFor(ctx, &f.reachFlags, f.program().Args)
	if err != nil {
		return err
	}
	defer c.Close()
	job, err := d.findJob(ctx, c, choice, 0)
	if len(job.Ranks) == 0 {
		return err
	}
	if err != nil {
		d.code = ExitUnknown
	}
	var processes []debug.Process
	for _, r := range job.Ranks {
		processes = append(processes, debug.Process{Rank: r.Rank, Node: r.Node, PID: r.PID, Program: r.Program})
	}
	return d.run(ctx, func() (*debug.Session, error) { return debug.Attach(ctx, c, processes, f.Options) })
}

// run holds a session from its start to its end.
func (d *debugger) run(ctx context.Context, start func() (*debug.Session, error)) (err error) {
	if d.flags.stdin.used && d.commands == os.Stdin {
		return errors.New("stdin cannot hold both the nodes and the commands")
	}
	var failure *mpi.Failure
	if d.session, err = start(); errors.As(err, &failure) {
		d.conclude(failure)
		return QuietExit(failure.Code)
	} else if err != nil {
		d.nameFailures(ctx, err)
		return err
	}
	defer d.session.Close()
	d.all, _ = d.session.Select("all") // it cannot fail
	d.focus = d.all
	if d.show("", d.session.News()); len(d.live()) == 0 {
		return QuietExit(max(d.code, ExitFailed))
	}
	if d.interactive {
		return d.converse(ctx)
	}
	if err := d.runScript(ctx); err != nil || d.code == exitOK {
		return err
	}
	return QuietExit(d.code)
}
