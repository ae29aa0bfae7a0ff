package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/job/stacks"
)

func (a *App) stacksCommands() []*cobra.Command {
	var r reachFlags
	var view stacks.View
	var list bool
	cmd := &cobra.Command{
		Use:   "stacks [flags] [PROGRAM | JOB | NODE:PID...]",
		Short: "Show where the ranks of a running job are, as one tree of call stacks",
		Long: `Show where the ranks of a running job are, as one tree of call stacks. The job goes on.

It may have been launched by huddle mpi, mpiexec, mpirun or srun. With nodes alone it takes
your one job there. A Slurm job's id, or NODE:PID ids, need no nodes.

The exit code is 0 if every rank is shown, 1 if one is not or there is no job, 2 for bad
usage or if several jobs fit, and 3 if a node was unreachable or lost.`,
		Example: `  huddle stacks -w 'n[01-64]'
  huddle stacks -a solver
  huddle stacks 4711
  huddle stacks --all-threads n07:4242`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, choice, err := a.openFor(cmd.Context(), &r, args)
			if err != nil {
				return err
			}
			defer c.Close()
			a.CatchSignals()
			if list {
				return a.showJobs(cmd.Context(), c, choice, r.fanout)
			}
			return a.showStacks(cmd.Context(), c, choice, view, r.fanout)
		},
	}
	r.addTo(cmd, a)
	flags := cmd.Flags()
	flags.Lookup("json").Usage = "print the job and its tree as a JSON object"
	flags.BoolVar(&view.AllFrames, "all-frames", false, "also show the calls inside MPI and before main")
	flags.BoolVar(&view.AllThreads, "all-threads", false, "show every thread, not only the first of each rank")
	flags.BoolVar(&list, "list", false, "only list the jobs")
	return []*cobra.Command{cmd}
}

func (a *App) showJobs(ctx context.Context, c *cluster.Cluster, choice stacks.Choice, fanout int) error {
	jobs, err := stacks.Find(ctx, c, choice, fanout)
	a.nameFailures(ctx, err)
	if len(jobs) > 0 {
		a.listJobs(a.console.Out, jobs)
	} else if err == nil {
		return a.fail(noJob(choice))
	}
	return err
}

func (a *App) showStacks(ctx context.Context, c *cluster.Cluster, choice stacks.Choice, view stacks.View, fanout int) error {
	job, findErr := a.findJob(ctx, c, choice, fanout)
	if len(job.Ranks) == 0 {
		return findErr
	}
	picture, err := stacks.Trace(ctx, c, job, view, fanout)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	a.nameFailures(ctx, err)
	if a.json {
		a.console.PictureJSON(picture)
	} else {
		a.console.PrintPicture(picture)
	}
	if err = cmp.Or(findErr, err); err == nil && len(picture.Untraced)+len(job.Missing) > 0 {
		return QuietExit(ExitFailed)
	}
	return err
}
