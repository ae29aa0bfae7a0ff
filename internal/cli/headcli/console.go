package headcli

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/head/power"
)

func (a *app) consoleCommands() []*cobra.Command {
	var take bool
	cmd := &cobra.Command{
		Use:   "console NODE",
		Short: "Open a node's serial console, through ipmitool",
		Long:  "Open a node's serial console, through ipmitool. To leave, type Enter and then ~. (inside ssh, ~~.).",
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := a.store().Current()
			if err != nil {
				return err
			}
			nodes, err := c.Select(args, nil)
			switch {
			case len(args) == 0, err == nil && len(nodes) != 1:
				return errors.New("name one node: huddle-head node console NODE")
			case err != nil:
				return err
			}
			console, err := power.NewConsole(a.paths(), nodes[0])
			if err != nil {
				return err
			}
			if !report.IsTerminal(os.Stdin) {
				return errors.New("a console needs a terminal")
			}
			a.CatchSignals()
			state, err := console.Attach(cmd.Context(), os.Stdin, os.Stdout, os.Stderr, take)
			return a.account([]cluster.Result{{Node: nodes[0].Name, State: state, Err: err}}, nil)
		},
	}
	cmd.Flags().BoolVar(&take, "take", false, "take the console from whoever has it")
	return []*cobra.Command{cmd}
}
