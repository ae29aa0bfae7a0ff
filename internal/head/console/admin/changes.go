package admin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/head/applied"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/control"
	"github.com/huddle-hpc/huddle/internal/head/fleet"
	"github.com/huddle-hpc/huddle/internal/head/rollout"
	"github.com/huddle-hpc/huddle/internal/slurm"
	"github.com/huddle-hpc/huddle/internal/textdiff"
	"github.com/huddle-hpc/huddle/nodeset"
)

// A Diff is the hunks of a unified diff of one of the cluster's files, without secrets.
type Diff struct {
	File string `json:"file"`
	Diff string `json:"diff"`
}

// diffs compares the files that after has.
func diffs(before, after config.Source) (all []Diff, _ error) {
	var veil *config.Veil
	names := slices.Sorted(maps.Keys(after.Files))
	for _, name := range names {
		if bytes.Equal(before.Files[name], after.Files[name]) {
			continue
		} else if veil == nil {
			veil = veilPast(names, before, after)
		}
		old, oldErr := veil.Hide(before.Files[name])
		next, err := veil.Hide(after.Files[name])
		if err = cmp.Or(oldErr, err); err != nil {
			return nil, fmt.Errorf("in %s, %w", name, err)
		}
		_, hunks, _ := strings.Cut(textdiff.Unified("", "", old, next), "\n@@")
		all = append(all, Diff{name, "@@" + hunks})
	}
	return all, nil
}

// planChange makes the plan that commits a change, and takes it to the nodes.
func (a *admin) planChange(ctx context.Context, kind, title string, change *applied.Change) (*Plan, error) {
	if change.Old == nil {
		return nil, errors.New("nothing is recorded as applied: restart serve")
	}
	if err := a.notInDemo("have queues, users or images"); err != nil && len(change.New.Queues)+len(change.New.Users)+len(change.New.Images) > 0 {
		return nil, err
	}
	shown, err := rollout.Examine(ctx, a.Paths, change)
	if err != nil {
		return nil, err
	}
	p := &Plan{kind: kind, Title: title, Effects: shown, Notes: rollout.Notes(change, shown), Destroys: shown.Removed != "", nodes: nodeset.Of(shown.Concerned...)}
	if leaving := change.Old.Slurm.Workers.Difference(change.New.Slurm.Workers); leaving.Len() > 0 {
		p.Destroys, p.Notes = true, append(p.Notes, fmt.Sprintf("%s will be in no queue, and Slurm ends the jobs there", leaving))
		a.noteJobs(ctx, p, "on these nodes", runsOn(leaving))
	}
	for _, q := range change.Old.Queues {
		if !hasQueue(change.New, q.Name) {
			p.Destroys, p.Notes = true, append(p.Notes, fmt.Sprintf("the queue %s is removed, and Slurm ends its jobs", q.Name))
			a.noteJobs(ctx, p, "in "+q.Name, func(j slurm.Listed) bool { return slices.Contains(strings.Split(j.Queue, ","), q.Name) })
		}
	}
	if a.Demo && len(shown.Files) > 0 {
		p.Notes = append(p.Notes, "a demo's nodes are given no files, and run no commands for them")
	}
	if p.Diffs, err = diffs(change.Written()); err != nil {
		return nil, err
	}
	p.commit = func(ctx context.Context) error {
		if err := rollout.Vet(ctx, a.Paths, change); err != nil { // the head itself may have changed
			return err
		}
		return change.Commit()
	}
	p.work = func(ctx context.Context, t *progress) error {
		begun := rollout.Begin(ctx, a.Paths, change)
		t.say("the change is stored")
		err := begun.Finish(ctx, shown.Concerned, func(r fleet.Result) {
			if a.Demo && r.State == fleet.Current && p.nodes.Contains(r.Node) {
				t.report(r.Node, cluster.OK, nil, "left as it is, since this is a demo")
			} else if r.State != fleet.Current || p.nodes.Contains(r.Node) {
				t.reportUpdate(r)
			}
		})
		if a.Slurm.Changed(); !begun.Serving {
			err = errors.Join(err, control.ErrNotServing)
		}
		if err != nil {
			return fmt.Errorf("the change is applied, but: %w", err)
		}
		return nil
	}
	return p, nil
}

func (p *progress) reportUpdate(r fleet.Result, remarks ...string) {
	state, text := cluster.OK, ""
	switch r.State {
	case fleet.Updated:
		text = "updated"
	case fleet.Current:
		text = "up to date"
	case fleet.Away:
		state, text = later, rollout.Away
	default: // the other states are named as a command's are
		state, text = cluster.State(r.State), r.Error
	}
	if r.Reboot != nil {
		if remarks = append(remarks, "waiting for a reboot: "+strings.Join(r.Reboot, ", ")); state == cluster.OK {
			state = later
		}
		if r.State == fleet.Current {
			text = ""
		}
	}
	p.report(r.Node, state, nil, append([]string{text}, remarks...)...)
}
