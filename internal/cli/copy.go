package cli

import (
	"context"
	"errors"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/cluster"
)

type copyFunc func(*cluster.Cluster, context.Context, cluster.Copy) ([]cluster.Result, error)

func (a *App) copyCommands() []*cobra.Command {
	return []*cobra.Command{
		a.copyCommand((*cluster.Cluster).Put, &cobra.Command{
			Use:   "put [flags] SOURCE... DEST",
			Short: "Copy files and folders to every node",
			Long: `Copy files and folders to every node, with their modes, times and links. Paths work as
with cp -r. Nodes pass the data on to each other, and unchanged files are not sent.`,
			Example: `  huddle put -w 'n[01-64]' model.bin /scratch/
  huddle put -a --sudo config/. /etc/myapp`,
		}),
		a.copyCommand((*cluster.Cluster).Get, &cobra.Command{
			Use:     "get [flags] SOURCE... FOLDER",
			Short:   "Copy files and folders from every node into FOLDER/NODE/",
			Example: `  huddle get -w 'n[01-64]' '/var/log/myapp/*.log' logs`,
		}),
	}
}

func (a *App) copyCommand(carryOut copyFunc, cmd *cobra.Command) *cobra.Command {
	var r reachFlags
	var files cluster.Copy
	cmd.DisableFlagsInUseLine = true
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) < 2 {
			return errors.New("name what to copy and where to: huddle " + cmd.Use)
		}
		ctx := cmd.Context()
		c, err := r.open(ctx, a.console)
		if err != nil {
			return err
		}
		defer c.Close()
		a.CatchSignals()
		files.Sources, files.Destination, files.Fanout = args[:len(args)-1], args[len(args)-1], r.fanout
		if a.json {
			files.Done = a.console.PrintCopyJSON
		}
		bar := a.console.NewBar()
		files.Progress = bar.Show
		results, err := carryOut(c, ctx, files)
		bar.Remove()
		if results != nil && !a.json && !errors.Is(context.Cause(ctx), syscall.EPIPE) {
			a.console.SummarizeCopy(results)
		}
		return err
	}
	r.addTo(cmd, a)
	cmd.Flags().Var((*duration)(&files.Timeout), "timeout", "give up the copy on a node after this `TIME`")
	return cmd
}
