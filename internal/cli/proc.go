package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/job/ps"
	"github.com/huddle-hpc/huddle/internal/service/proc"
)

func (a *App) processCommands() []*cobra.Command {
	return []*cobra.Command{a.psCommand(), a.killCommand(), a.topCommand()}
}

// filterFlags select processes.
type filterFlags struct {
	proc.Filter
	owners []string
}

func (f *filterFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.owners, "owner", "u", nil, "only processes of these `USERS`, by name or uid")
	flags.StringArrayVar(&f.Names, "name", nil, "only processes whose program has exactly this `NAME`")
	flags.Var((*word)(&f.Pattern), "match", "only processes whose command line holds this `REGEXP`")
}

func (f *filterFlags) filter() (proc.Filter, error) {
	filter := f.Filter
	for _, owners := range f.owners {
		filter.Owners = append(filter.Owners, strings.Split(owners, ",")...)
	}
	return filter, filter.Check()
}

// addOrder adds the flags that sort a table.
func addOrder[Row any](cmd *cobra.Command, table *report.Table[Row]) {
	cmd.Flags().Func("sort", "sort by this `COLUMN`: "+table.Keys(), table.SortBy)
	cmd.Flags().BoolVarP(&table.Reversed, "reverse", "r", false, "reverse the order")
}

func (a *App) psCommand() *cobra.Command {
	var r reachFlags
	var f filterFlags
	table := report.ProcessTable()
	cmd := &cobra.Command{
		Use:   "ps",
		Short: "List the processes of all nodes, as NODE:PID",
		Example: `  huddle ps -a --owner alice
  huddle ps -w 'n[01-64]' --name solver --sort cpu`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("unexpected %.80q: name nodes with -w, and processes with --owner, --name or --match", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			filter, err := f.filter()
			if err != nil {
				return err
			}
			c, err := r.open(cmd.Context(), a.console)
			if err != nil {
				return err
			}
			defer c.Close()
			a.CatchSignals()
			nodes, err := a.list(cmd.Context(), c, ps.Search{Filter: filter, Fanout: r.fanout})
			rows := rowsOf(nodes)
			if a.json {
				for _, node := range nodes {
					table.Sort(node.Rows)
					a.console.ProcessesJSON(node)
				}
			} else if len(rows) > 0 {
				table.Sort(rows)
				a.console.Out.PrintTable(table.Lines(rows), true)
			}
			a.summarizeFailures(cmd.Context(), err)
			if len(rows) == 0 && err == nil {
				return a.fail(errNoMatch)
			}
			return err
		},
	}
	r.addTo(cmd, a)
	f.addTo(cmd)
	addOrder(cmd, table)
	return cmd
}

func (a *App) list(ctx context.Context, c *cluster.Cluster, search ps.Search) ([]ps.Node, error) {
	progress := a.console.StartProgress(c.Nodes())
	defer progress.Stop()
	search.Done = func(result cluster.Result) { progress.Done(result.Node) }
	return ps.List(ctx, c, search)
}

func rowsOf(nodes []ps.Node) (rows []ps.Row) {
	for _, node := range nodes {
		rows = append(rows, node.Rows...)
	}
	return rows
}

// summarizeFailures names the nodes that are missing from a table, if err holds any.
func (a *App) summarizeFailures(ctx context.Context, err error) {
	var failure *cluster.Error
	if errors.As(err, &failure) && !a.json && !errors.Is(context.Cause(ctx), syscall.EPIPE) {
		a.console.ListCauses(failure.Results)
	}
}

var errNoMatch = errors.New("no process matches")

// fail says why a command achieved nothing, though it was used rightly.
func (a *App) fail(err error) error {
	a.conclude(err)
	return QuietExit(ExitFailed)
}
