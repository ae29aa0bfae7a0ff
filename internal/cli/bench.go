package cli

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/job/gauge"
	"github.com/huddle-hpc/huddle/internal/slurm"
)

type benchFlags struct {
	reachFlags
	benchFiles
	gauge gauge.Options
}

func (a *App) benchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Tell whether the cluster is as fast as it should be",
		Long: `Tell whether the cluster is as fast as it should be. Nodes are compared with their
median, and with a saved run. Use idle nodes of one kind.

The exit code is 0 if nothing was found, 1 if something is slow or failed, 2 for bad
usage, and 3 if a node was unreachable, lost or timed out.`,
		Example: `  huddle bench net -g compute --network ib0 --svg net.svg
  huddle bench memory -a --save memory.json
  huddle bench memory -a --compare memory.json
  huddle bench hpl -w 'n[01-16]' --small`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("name a benchmark: net, cpu, memory, disk or hpl")
		},
	}
	cmd.AddCommand(
		a.benchmark(gauge.Net, "Measure latency and bandwidth, and find slow links"),
		a.benchmark(gauge.CPU, "Find nodes that compute slowly"),
		a.benchmark(gauge.Memory, "Find nodes with slow memory"),
		a.benchmark(gauge.Disk, "Find nodes with a slow disk"),
		a.benchmark(gauge.HPL, "Run Linpack on all nodes together, with hpcc"))
	return cmd
}

func (a *App) benchmark(kind gauge.Kind, short string) *cobra.Command {
	b := benchFlags{reachFlags: reachFlags{lasting: true, viaSlurm: true}, gauge: gauge.Defaults(kind)}
	cmd := &cobra.Command{
		Use: string(kind), Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.bench(cmd.Context(), kind, &b) },
	}
	b.addTo(cmd, a)
	f, o := cmd.Flags(), &b.gauge
	f.Lookup("json").Usage = "print the run as one JSON object"
	f.Lookup("network").Usage = "measure this `INTERFACE` or range, such as ib0 or 10.1.0.0/16"
	f.Lookup("network").Hidden = kind != gauge.Net && kind != gauge.HPL
	f.Lookup("fanout").Hidden = kind == gauge.HPL
	if kind == gauge.HPL {
		f.VarP((*count)(&o.Ranks), "ranks", "n", "start `N` ranks (default one for each core or slot)")
		f.BoolVar(&o.Small, "small", false, "solve a small matrix, to see that all works")
		f.Var((*count)(&o.Order), "order", "solve a matrix of `N` rows (default what fills half the free memory)")
		cmd.MarkFlagsMutuallyExclusive("small", "order")
	} else {
		f.Var((*duration)(&o.Time), "time", "let each measurement take this `TIME`")
	}
	if kind == gauge.Disk {
		f.StringVar(&o.Folder, "folder", o.Folder, "measure the disk under this `FOLDER`")
		f.Var((*byteCount)(&o.Size), "size", "write at most this `SIZE`, such as 256M or 4G")
	}
	f.Var((*count)(&o.Tolerance), "tolerance", "call a figure slow if it is more than this `PERCENT` too low")
	f.Var((*word)(&b.svg), "svg", "draw the run in this `FILE`")
	f.Var((*word)(&b.save), "save", "save the run in this `FILE`")
	f.Var((*word)(&b.compare), "compare", "compare with the run that was saved in this `FILE`")
	return cmd
}

func (a *App) bench(ctx context.Context, kind gauge.Kind, b *benchFlags) error {
	earlier, err := b.prepare(kind)
	if err != nil {
		return err
	}
	c, err := b.open(ctx, a.console)
	if err != nil {
		return err
	}
	defer c.Close()
	a.CatchSignals()
	b.gauge.Fanout, b.gauge.Progress, b.gauge.Environment = b.fanout, a.console.ShowStep, slurm.WithoutStep(os.Environ())
	run, err := gauge.Measure(ctx, c, kind, b.gauge)
	a.console.ShowStep("")
	if err != nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx) // a part of a run would mislead
	}
	if earlier != nil {
		run.Compare(earlier)
	}
	unwritten := b.write(run) // first, since a closed pipe must not cost the run
	if a.json {
		a.console.Out.PrintJSON(run)
	} else {
		a.console.ShowBench(run)
	}
	if unwritten != nil {
		a.PrintError(unwritten)
	}
	failed := slices.DeleteFunc(run.Results(), func(r cluster.Result) bool { return r.State == cluster.OK })
	switch {
	case len(failed) > 0:
		return &cluster.Error{Results: failed}
	case len(run.Findings) > 0 || unwritten != nil:
		return QuietExit(ExitFailed)
	}
	return nil
}
