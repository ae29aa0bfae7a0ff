package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/job/ps"
	"github.com/huddle-hpc/huddle/internal/service/proc"
	"github.com/huddle-hpc/huddle/nodeset"
)

type killFlags struct {
	reachFlags
	filterFlags
	signal string
	yes    bool
}

func (a *App) killCommand() *cobra.Command {
	var k killFlags
	cmd := &cobra.Command{
		Use:   "kill [flags] [NODE:PID...]",
		Short: "Signal processes, by their ids or by a filter",
		Long: `Signal processes, by their ids or by a filter. A filter shows what it matched and asks first.

The exit code is 0 if every process was signalled, 1 if one was not or none matched,
2 for bad usage, and 3 if a node was unreachable or lost.`,
		Example: `  huddle kill n07:4242 n12:977
  huddle kill -9 -a --owner alice --name solver`,
		DisableFlagsInUseLine: true,
		DisableFlagParsing:    true, // for -9 and -HUP
		RunE: func(cmd *cobra.Command, args []string) error {
			flags := cmd.Flags()
			if err := flags.Parse(spellSignals(flags, args)); err != nil {
				return err
			}
			if help, _ := flags.GetBool("help"); help {
				return cmd.Help()
			}
			return a.kill(cmd.Context(), &k, flags.Args())
		},
	}
	k.reachFlags.addTo(cmd, a)
	k.filterFlags.addTo(cmd)
	cmd.Flags().VarP((*word)(&k.signal), "signal", "s", "send this `SIGNAL`, by name or number; -9 and -HUP work too (default TERM)")
	cmd.Flags().BoolVarP(&k.yes, "yes", "y", false, "signal what the filter matches without asking")
	return cmd
}

// spellSignals turns -9 and -HUP into --signal, unless they are a flag's value.
func spellSignals(flags *pflag.FlagSet, args []string) []string {
	args = slices.Clone(args)
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		name, dashed := strings.CutPrefix(args[i], "-")
		if !dashed || name == "" {
			continue
		}
		flag := flags.Lookup(name[1:])
		if len(name) == 1 {
			flag = flags.ShorthandLookup(name)
		}
		// -xcpu is -x cpu, but -hup must not pass for -h.
		if _, err := ps.ParseSignal(name); err == nil && !strings.ContainsAny(name[:1], "uwx") {
			args[i] = "--signal=" + name
		} else if flag != nil && flag.NoOptDefVal == "" {
			i++
		}
	}
	return args
}

func (a *App) kill(ctx context.Context, k *killFlags, args []string) error {
	signal, signalErr := ps.ParseSignal(cmp.Or(k.signal, "TERM"))
	filter, filterErr := k.filter()
	switch err := cmp.Or(signalErr, filterErr); {
	case err != nil:
		return err
	case len(args) == 0 && filter.IsZero():
		return errors.New("say which processes: NODE:PID, or a filter with --owner, --name or --match")
	case len(args) > 0 && !filter.IsZero():
		return errors.New("give ids or a filter, not both")
	}
	ids := make([]ps.ID, len(args))
	for i, arg := range args {
		var err error
		if ids[i], err = ps.ParseID(arg); err != nil {
			return err
		}
	}
	if len(k.options.Nodes)+len(k.options.Hostfiles)+len(k.groups) == 0 && !k.all {
		k.options.Nodes, ids = ps.Select(ids)
	}
	k.lasting = true
	c, err := k.open(ctx, a.console)
	if err != nil {
		return err
	}
	defer c.Close()
	a.CatchSignals()
	if len(ids) == 0 {
		return a.killMatches(ctx, c, k, filter, signal)
	}
	nodes, err := ps.Named(c, ids)
	if err != nil {
		return err
	}
	return a.signal(ctx, c, nodes, signal, k.fanout)
}

func (a *App) killMatches(ctx context.Context, c *cluster.Cluster, k *killFlags, filter proc.Filter, signal syscall.Signal) error {
	nodes, listErr := a.list(ctx, c, ps.Search{Filter: filter, Targets: true, Fanout: k.fanout})
	rows := rowsOf(nodes)
	if len(rows) > 0 && !a.json {
		a.console.Out.PrintTable(report.ProcessTable().Lines(rows), false)
	}
	a.summarizeFailures(ctx, listErr)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if len(rows) > 0 && !k.yes {
		switch yes, err := a.confirm(ctx, k, rows, signal); {
		case err != nil:
			return fmt.Errorf("nothing was signalled: %w; --yes goes ahead without asking", err)
		case !yes:
			return a.fail(errors.New("nothing was signalled"))
		}
	}
	err := a.signal(ctx, c, nodes, signal, k.fanout)
	if len(rows) == 0 && err == nil {
		return a.fail(errNoMatch)
	}
	return err
}

func (a *App) confirm(ctx context.Context, k *killFlags, rows []ps.Row, signal syscall.Signal) (bool, error) {
	if !report.IsTerminal(os.Stdin) && !k.stdin.used {
		return false, errors.New("there is no terminal to ask on")
	}
	var question strings.Builder
	if a.json || !report.IsTerminal(os.Stdout) { // the user has not seen them yet
		for line := range report.ProcessTable().Lines(rows) {
			question.WriteString(line + "\n")
		}
	}
	var nodes nodeset.Builder
	for _, row := range rows {
		nodes.Add(row.Node)
	}
	these := "this process"
	if len(rows) > 1 {
		these = fmt.Sprintf("these %d processes", len(rows))
	}
	fmt.Fprintf(&question, "Send %s to %s on %s?", ps.SignalName(signal), these, nodes.Set())
	return a.console.Confirm(ctx, question.String())
}

func (a *App) signal(ctx context.Context, c *cluster.Cluster, nodes []ps.Node, signal syscall.Signal, fanout int) error {
	reports, err := ps.Kill(ctx, c, nodes, signal, fanout)
	if !a.json {
		a.console.SummarizeSignals(ps.SignalName(signal), reports)
		return err
	}
	for _, report := range reports {
		a.console.SignalsJSON(ps.SignalName(signal), report)
	}
	return err
}
