package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/cli/top"
	"github.com/huddle-hpc/huddle/internal/job/watch"
)

type topFlags struct {
	reachFlags
	table    *report.Table[watch.Node]
	interval time.Duration
	once     bool
}

func (a *App) topCommand() *cobra.Command {
	t := topFlags{table: report.NodeTable()}
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Watch the nodes' load, CPU, memory, network and users",
		Long: `Watch the nodes' load, CPU, memory, network and users. Enter opens a node's
processes, Esc goes back, < and > pick the column to sort by, r reverses it, and q quits.

Without a terminal, or with --once or --json, it prints one sample and exits.`,
		Example: `  huddle top -a --sort cpu
  huddle top -w 'n[01-64]' --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.top(cmd.Context(), &t) },
	}
	t.addTo(cmd, a)
	addOrder(cmd, t.table)
	cmd.Flags().VarP((*duration)(&t.interval), "interval", "d", "leave this `TIME` between samples (default 2s, or 1s for one sample)")
	cmd.Flags().BoolVar(&t.once, "once", false, "print one sample and exit")
	return cmd
}

func (a *App) top(ctx context.Context, t *topFlags) error {
	if t.interval != 0 && t.interval < watch.MinInterval {
		return fmt.Errorf("--interval must be at least %v", watch.MinInterval)
	}
	t.lasting = true
	c, err := t.open(ctx, a.console)
	if err != nil {
		return err
	}
	defer c.Close()
	a.CatchSignals()
	if !a.json && !t.once {
		if screen := a.console.OpenScreen(func() { a.cancel(errInterrupted) }); screen != nil {
			defer screen.Close()
			ctx, stop := context.WithCancel(ctx)
			defer stop()
			top.Show(ctx, screen, watch.Start(ctx, c, cmp.Or(t.interval, 2*time.Second), t.fanout), t.table)
			return nil
		}
	}

	progress := a.console.StartProgress(c.Nodes())
	nodes, err := watch.Once(ctx, c, cmp.Or(t.interval, time.Second), t.fanout, func(r cluster.Result) { progress.Done(r.Node) })
	progress.Stop()
	t.table.Sort(nodes)
	if a.json {
		for _, node := range nodes {
			a.console.LoadJSON(node)
		}
		return err
	}
	a.console.Out.PrintTable(t.table.Lines(nodes), true)
	a.summarizeFailures(ctx, err)
	return err
}
