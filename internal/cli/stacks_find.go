package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/hosts"
	"github.com/huddle-hpc/huddle/internal/job/stacks"
)

// openFor opens the nodes that the flags name, or else those that the arguments imply:
// nothing, a program, a job's id, or NODE:PID ids. The cluster keeps its logins.
func (a *App) openFor(ctx context.Context, r *reachFlags, args []string) (*cluster.Cluster, stacks.Choice, error) {
	choice, err := stacks.ParseChoice(args)
	if err == nil && len(r.included())+len(r.options.Hostfiles)+r.options.Local == 0 {
		r.options.Nodes, choice, err = choice.Locate(ctx)
	}
	if err != nil {
		return nil, choice, err
	}
	r.lasting = true
	c, err := r.open(ctx, a.console)
	if errors.Is(err, hosts.ErrUnnamed) {
		err = fmt.Errorf("%w; or give the id of a Slurm job", err)
	}
	return c, choice, err
}

// findJob returns the one job that fits, and lists them if several do. If it has ranks,
// an error only says which nodes gave no answer, and those have been named.
func (a *App) findJob(ctx context.Context, c *cluster.Cluster, choice stacks.Choice, fanout int) (stacks.Job, error) {
	jobs, err := stacks.Find(ctx, c, choice, fanout)
	a.nameFailures(ctx, err)
	switch {
	case ctx.Err() != nil:
		return stacks.Job{}, context.Cause(ctx)
	case len(jobs) == 1:
		return jobs[0], err
	case len(jobs) > 1:
		a.listJobs(a.console.Err, jobs)
		return stacks.Job{}, fmt.Errorf("%d jobs are running there: name one by its id or its program", len(jobs))
	case err != nil:
		return stacks.Job{}, err
	}
	return stacks.Job{}, a.fail(noJob(choice))
}

// nameFailures is summarizeFailures for output that has no object for every node.
func (a *App) nameFailures(ctx context.Context, err error) {
	var failure *cluster.Error
	if a.summarizeFailures(ctx, err); a.json && errors.As(err, &failure) {
		a.console.FailuresJSON(failure.Results)
	}
}

func (a *App) listJobs(to *report.Channel, jobs []stacks.Job) {
	if a.json {
		a.console.JobsJSON(jobs)
	} else {
		to.PrintTable(report.JobTable().Lines(jobs), false)
	}
}

func noJob(choice stacks.Choice) error {
	const others = "; another user's can be seen only with --sudo"
	if choice.Name == "" {
		return errors.New("no parallel job is running there" + others)
	}
	return fmt.Errorf("no job or program %.80q is running there%s", choice.Name, others)
}
