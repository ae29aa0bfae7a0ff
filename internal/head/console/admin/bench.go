package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/fleet"
	"github.com/huddle-hpc/huddle/internal/job/gauge"
	"github.com/huddle-hpc/huddle/internal/slurm"
	"github.com/huddle-hpc/huddle/nodeset"
)

type benchRequest struct {
	Kind  gauge.Kind `json:"bench"`
	Nodes string     `json:"nodes"`
	// The rest are as the flags of huddle bench, and may be left out.
	Time    string `json:"time"`
	Network string `json:"network"`
	Folder  string `json:"folder"`
	Small   bool   `json:"small"`
}

func (in benchRequest) options(nodes int) (o gauge.Options, err error) {
	o = gauge.Defaults(in.Kind)
	if o.Small, o.Environment = in.Small, slurm.WithoutStep(os.Environ()); in.Folder != "" {
		o.Folder = in.Folder
	}
	if in.Time != "" {
		if o.Time, err = config.ParseSpan(in.Time); err != nil {
			return o, fmt.Errorf("%.40q is not a time such as 2s", in.Time)
		}
	}
	return o, o.Check(in.Kind, nodes)
}

func (a *admin) reach(set nodeset.Set, network string) (*cluster.Cluster, error) {
	if !a.Demo {
		return fleet.Open(a.Paths, cluster.Options{Nodes: namesIn(set), Network: network})
	}
	all, err := cluster.Open(cluster.Options{Local: len(a.Served().Nodes), Network: network})
	if err != nil {
		return nil, err
	}
	return all.Only(set.Contains), nil
}

func (a *admin) benchmark(ctx context.Context, in benchRequest) (*Plan, error) {
	_, set, err := selected(a.Served(), in.Nodes)
	if err != nil {
		return nil, err
	}
	o, err := in.options(set.Len())
	if err != nil {
		return nil, err
	}
	p := &Plan{kind: "benchmarks", Title: fmt.Sprintf("Run the %s benchmark on %s", in.Kind, set), nodes: set, cancellable: true,
		Notes: []string{"it loads the nodes fully; they are compared with their median, so use idle nodes of one kind"}}
	if a.Demo {
		p.Notes = []string{"in a demo all nodes are this machine, so the figures say little"}
	}
	a.noteJobs(ctx, p, "on these nodes", runsOn(set))
	p.commit = func(context.Context) error {
		if err := a.runs.checkRoom(); err != nil {
			return err
		} else if !a.measuring.TryLock() {
			return api.Errorf(http.StatusConflict, "another benchmark is running, and the two would slow each other")
		}
		return nil
	}
	p.work = func(ctx context.Context, t *progress) error {
		defer a.measuring.Unlock()
		nodes, err := a.reach(set, in.Network)
		if err != nil {
			return err
		}
		defer nodes.Close()
		o.Progress = t.say
		run, err := gauge.Measure(ctx, nodes, in.Kind, o)
		if err != nil {
			return err
		} else if ctx.Err() != nil {
			return context.Cause(ctx) // a part of a run would mislead
		}
		for i, r := range run.Results() {
			switch verdict := run.Nodes[i].Verdict; {
			case r.State != cluster.OK:
				t.report(r.Node, r.State, r.Err)
			case verdict == gauge.Slow:
				t.report(r.Node, slow, nil, "verdict: slow")
			default:
				t.report(r.Node, r.State, nil, "verdict: "+string(verdict))
			}
		}
		if !run.Measured() {
			for _, line := range append(run.Findings, run.Notes...) {
				t.say(line)
			}
			return errors.New("nothing was measured")
		}
		id, err := a.runs.keep(t.snapshot().ID, run)
		t.update(func(t *Task) { t.Run = id })
		return err
	}
	return p, nil
}
