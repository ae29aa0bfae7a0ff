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
func Main(args []string) int { return cli.Run(args, Program) }

// Program returns huddle-head's commands.
func Program(shared *cli.App) *cobra.Command {
	a := &app{App: shared}
	a.Names = a.appliedNames
	root := &cobra.Command{Use: "huddle-head", Short: "Boot and keep a cluster from its head node"}
	root.PersistentFlags().StringVar(&a.dir, "dir", os.Getenv(paths.DirVariable),
		"keep cluster.yaml and all else in this `FOLDER`, and write nothing under /etc or /var")
	node := group("node", "List, inspect, discover and replace nodes", slices.Concat(
		a.statusCommands(), a.machineCommands(), a.consoleCommands())...)
	root.AddCommand(a.initCommand(), a.imageCommand(), a.serveCommand(), a.applyCommand(), node, a.alarmCommand(),
		a.powerCommand(), a.packageCommand(), a.demoCommand(), a.userCommand(), a.metricsCommand(), a.accountCommand())
	root.AddCommand(consoleProcesses()...)
	return cli.Equip(root)
}

// group returns a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short}
	cmd.AddCommand(commands...)
	return cmd
}

// appliedNames returns the roles or the nodes, or nothing if they cannot be read.
func (a *app) appliedNames(roles bool) (names []string) {
	c, err := a.store().Current()
	if err != nil {
		return nil
	} else if roles {
		return c.Roles
	}
	for _, node := range c.Nodes {
		names = append(names, node.Name)
	}
	return names
}

func (a *app) paths() paths.Paths { return paths.In(a.dir) }
