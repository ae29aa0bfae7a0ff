package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/hosts"
	"github.com/huddle-hpc/huddle/internal/hosts/roster"
	"github.com/huddle-hpc/huddle/internal/standing"
	"github.com/huddle-hpc/huddle/nodeset"
)

func (a *App) standingCommands() []*cobra.Command {
	daemon := &cobra.Command{Use: standing.Argument, Hidden: true, Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error {
		return standing.Serve(a.detach)
	}}
	return []*cobra.Command{a.upCommand(), a.statusCommand(), a.downCommand(), daemon}
}

// detach lets go of the daemon's stderr, for which its starter waits, by making it
// what stdout is: /dev/null.
func (a *App) detach(lastWord error) {
	if lastWord != nil {
		a.console.Err.Printf("%v", lastWord)
	}
	_ = unix.Dup3(syscall.Stdout, syscall.Stderr, 0) // both are open
}

func (a *App) upCommand() *cobra.Command {
	var r reachFlags
	var idle time.Duration
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Stay logged in to nodes, so that later commands start at once",
		Long: `Stay logged in to nodes, so that later commands start at once. They are the group "up".
Nodes that cannot be reached are left out. Run it again to add more.`,
		Example: `  huddle up -w 'n[01-64]'
  huddle run -g up uptime`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := r.open(cmd.Context(), a.console)
			if err != nil {
				return err
			}
			defer c.Close()
			var printer report.Printer = report.Nothing{}
			if a.json {
				printer = &report.JSON{Console: a.console}
			}
			return a.follow(cmd.Context(), c, printer, func(done func(cluster.Result)) ([]cluster.Result, error) {
				return c.Stand(cmd.Context(), idle, r.fanout, done)
			})
		},
	}
	r.addTo(cmd, a)
	cmd.Flags().Var((*duration)(&idle), "idle", "log out when no command has come for this `TIME` (default 1h)")
	return cmd
}

func (a *App) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the standing tree, and whether each of its nodes answers",
		Long: `Show the standing tree, and whether each of its nodes answers.

The exit code is 0 if all do, 2 if no tree is standing, and 3 if some node does not.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			renew(cmd.Context(), a.console)
			status, err := standing.GetStatus(cmd.Context())
			if err != nil {
				return err
			}
			a.console.ShowStatus(status, a.json)
			for _, node := range status.Nodes {
				if node.State != standing.Up {
					return &cluster.Error{Results: []cluster.Result{{Node: node.Name, State: cluster.Unreachable}}}
				}
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&a.json, "json", false, "print one JSON object a node")
	return cmd
}

// renew has this program take over a standing tree that another holds. The command can do without.
func renew(ctx context.Context, console *report.Console) {
	if err := standing.Renew(ctx); err != nil {
		console.Err.Printf("huddle: upgrading the standing tree: %s", report.OneLine(err.Error()))
	}
}

func (a *App) downCommand() *cobra.Command {
	var r reachFlags
	cmd := &cobra.Command{
		Use:   "down",
		Short: "End the standing tree, or take some nodes out of it",
		Long:  "End the standing tree, or take some nodes out of it. Commands that are running on them through it are ended.",
		Example: `  huddle down
  huddle down -w n13`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.down(cmd.Context(), &r) },
	}
	r.addSelection(cmd)
	cmd.Flags().BoolVar(&a.json, "json", false, "print one JSON object for each node that was taken out")
	return cmd
}

func (a *App) down(ctx context.Context, r *reachFlags) error {
	selection := hosts.Selection{Include: r.included(), Exclude: r.options.Exclude, Hostfiles: r.options.Hostfiles, Local: r.options.Local, Stdin: os.Stdin}
	named := len(selection.Include)+len(selection.Hostfiles)+selection.Local > 0
	whole := !named && len(selection.Exclude) == 0
	if !whole {
		renew(ctx, a.console)
	}
	tree, err := roster.Read()
	if errors.Is(err, roster.ErrNoTree) && whole {
		return standing.Down(nil)
	} else if err != nil {
		return err
	}
	var nodes []hosts.Node
	if !named {
		selection.Include = []string{"@" + hosts.StandingGroup}
	}
	if !whole {
		if nodes, err = selection.Nodes(); err != nil {
			return err
		}
	}
	leaving, staying, strangers := hosts.Standing(tree, nodes)
	for _, set := range selection.Exclude { // -w n1 takes in n1:22, which -x may have named
		excluded, _ := hosts.Parse(set) // it has been checked, but stdin cannot be read twice
		spared, _, _ := hosts.Standing(tree, excluded)
		slices.Sort(spared)
		leaving, staying = slices.DeleteFunc(leaving, func(name string) bool {
			_, isSpared := slices.BinarySearch(spared, name)
			return isSpared
		}), append(staying, spared...)
	}
	absent := fmt.Errorf("%s: not in the standing tree", nodeset.Of(strangers...))
	switch {
	case whole:
		leaving, err = staying, standing.Down(tree)
	case len(leaving)+len(strangers) == 0:
		return errors.New("no nodes: -x excludes them all")
	case len(leaving) == 0:
		return absent
	case len(staying) == 0:
		err = standing.Down(tree)
	default:
		err = standing.Leave(ctx, leaving)
	}
	if len(strangers) > 0 && !a.json {
		a.console.Err.Printf("huddle: %s", absent)
	}
	if err == nil && a.json {
		printer := &report.JSON{Console: a.console}
		defer printer.Finish()
		for _, node := range leaving {
			printer.Done(cluster.Result{Node: node, State: cluster.OK, Exit: -1})
		}
	}
	return err
}
