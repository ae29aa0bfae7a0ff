package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/connect"
)

func (a *App) pingCommand() *cobra.Command {
	var r reachFlags
	var gather bool
	cmd := &cobra.Command{
		Use:   "ping",
		Short: "Tell which nodes can run a command, and how long they take to",
		Example: `  huddle ping -a
  huddle run -w "$(huddle ping -a -b)" uptime`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := r.open(cmd.Context(), a.console)
			if err != nil {
				return err
			}
			defer c.Close()
			var printer report.Printer = &report.Answers{Console: a.console, Folded: gather}
			if a.json {
				printer = &report.JSON{Console: a.console}
			}
			timeout := cmp.Or(r.options.ConnectTimeout, connect.DefaultTimeout)
			return a.execute(cmd.Context(), c, cluster.Command{Line: "exit 0", Timeout: timeout, Fanout: r.fanout}, printer)
		},
	}
	r.addTo(cmd, a)
	cmd.Flags().BoolVarP(&gather, "gather", "b", false, "print only the set of nodes that answered")
	cmd.MarkFlagsMutuallyExclusive("gather", "json")
	return cmd
}
