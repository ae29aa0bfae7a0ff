// Package headcli is the huddle-head command: flags and printing, and nothing else.
package headcli

import (
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/internal/cli"
	"github.com/huddle-hpc/huddle/internal/head/paths"
)

// An app is what all commands share.
type app struct {
	*cli.App
	dir string
	yes bool
}

// Main runs the command line and returns the exit code.
func Main(args []string) int {
	return cli.Run(args, func(shared *cli.App) *cobra.Command {
		a := &app{App: shared}
		root := &cobra.Command{Use: "huddle-head", Short: "Boot and keep a cluster from its head node"}
		root.PersistentFlags().StringVar(&a.dir, "dir", os.Getenv(paths.DirVariable),
			"keep cluster.yaml and all else in this `FOLDER`, and write nothing under /etc or /var")
		node := group("node", "List, inspect, discover and replace nodes", slices.Concat(
			a.statusCommands(), a.machineCommands(), a.consoleCommands())...)
		root.AddCommand(a.initCommand(), a.imageCommand(), a.serveCommand(), a.applyCommand(),
			node, a.alarmCommand(), a.powerCommand(), a.packageCommand(), a.demoCommand())
		root.AddCommand(a.userCommand())
		root.AddCommand(a.metricsCommand(), a.accountCommand())
		root.AddCommand(consoleProcesses()...)
		return root
	})
}

// group returns a command that only holds others. A mistyped one is an error.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}

func (a *app) paths() paths.Paths { return paths.In(a.dir) }
