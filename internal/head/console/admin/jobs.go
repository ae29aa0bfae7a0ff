package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/huddle-hpc/huddle/internal/head/batch"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/slurm"
	"github.com/huddle-hpc/huddle/nodeset"
)

// slurmView is empty in a demo, whose nodes share at most their names with those of this machine's Slurm.
func (a *admin) slurmView(ctx context.Context) *batch.View {
	if a.Demo {
		return &batch.View{Err: slurm.ErrAbsent}
	}
	return a.Slurm.View(ctx)
}

func runsOn(nodes nodeset.Set) func(slurm.Listed) bool {
	return func(j slurm.Listed) bool {
		set, _ := nodeset.Parse(j.Nodes) // one that waits has none
		return set.Intersection(nodes).Len() > 0
	}
}

func ownersOf(view *batch.View, concerned func(slurm.Listed) bool) (owners []string, jobs int) {
	for _, j := range view.Jobs {
		if concerned(j) {
			owners = append(owners, j.User)
		}
	}
	slices.Sort(owners)
	return slices.Compact(owners), len(owners)
}

// noteJobs tells of the jobs that a plan would disturb, and has it refused if other people's have come by its confirmation.
func (a *admin) noteJobs(ctx context.Context, p *Plan, where string, concerned func(slurm.Listed) bool) {
	view := a.slurmView(ctx)
	if view.Err != nil {
		if !errors.Is(view.Err, slurm.ErrAbsent) {
			p.Notes = append(p.Notes, fmt.Sprintf("there may be jobs %s: %v", where, view.Err))
		}
		return
	}
	shown, jobs := ownersOf(view, concerned)
	if jobs > 0 {
		p.Notes = append(p.Notes, fmt.Sprintf("Slurm has jobs %s: %d, of %s", where, jobs, abridged(shown)))
	}
	p.grounds = append(p.grounds, func(ctx context.Context) error {
		now, _ := ownersOf(a.slurmView(ctx), concerned)
		if now = slices.DeleteFunc(now, func(owner string) bool { return slices.Contains(shown, owner) }); len(now) > 0 {
			return api.Errorf(http.StatusConflict, "nothing was done, since Slurm now has jobs of %s %s; review the change again", abridged(now), where)
		}
		return nil
	})
}
