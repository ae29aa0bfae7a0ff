package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/power"
	"github.com/huddle-hpc/huddle/nodeset"
)

var powerTitles = map[power.Action]string{power.Status: "Read the power of", power.On: "Switch on", power.Off: "Cut the power of",
	power.Cycle: "Cut and restore the power of", power.Reboot: "Reboot", power.Shutdown: "Shut down"}

type powerRequest struct {
	Action power.Action `json:"action"`
	Nodes  string       `json:"nodes"`
	// Rolling, for a reboot, is how many nodes are drained, rebooted and checked at a time.
	Rolling int `json:"rolling"`
}

func (a *admin) power(ctx context.Context, in powerRequest) (*Plan, error) {
	switch err := a.notInDemo("switch or reboot nodes"); {
	case err != nil:
		return nil, err
	case powerTitles[in.Action] == "":
		return nil, fmt.Errorf("there is no action %.40q; choose from status, on, off, cycle, reboot and shutdown", in.Action)
	case in.Rolling < 0 || in.Rolling > 0 && in.Action != power.Reboot:
		return nil, errors.New("rolling is for a reboot, and takes a number of nodes from 1")
	}
	nodes, set, err := selected(a.Served(), in.Nodes)
	if err != nil {
		return nil, err
	}
	job, err := power.Prepare(a.Paths, power.Request{Action: in.Action, Nodes: nodes, Stagger: in.Action.Stagger()})
	if err != nil {
		return nil, err
	}
	p := &Plan{kind: "nodes", Title: fmt.Sprint(powerTitles[in.Action], " ", set), nodes: set, Destroys: in.Action.Stops(), cancellable: true}
	targets := nodeset.Of(job.Targets()...)
	if left := set.Difference(targets); left.Len() > 0 {
		p.Notes = append(p.Notes, fmt.Sprintf("this cannot be done to %s; the outcome says why", left))
	}
	if in.Rolling > 0 {
		p.Title += fmt.Sprintf(", %d at a time", in.Rolling)
		p.Notes = append(p.Notes, "each node is drained, and once its jobs have ended is rebooted, checked and resumed; the first failure stops the rest")
	} else if p.Destroys {
		a.noteJobs(ctx, p, "on these nodes", runsOn(targets))
	}
	p.work = func(ctx context.Context, t *progress) (err error) {
		report := func(r power.Result) { t.report(r.Node, r.State, r.Err, r.Outcome) }
		job.Done = report
		var results []power.Result
		if in.Rolling == 0 {
			results = job.Run(ctx)
		} else {
			results, err = job.Roll(ctx, power.Rolling{AtOnce: in.Rolling, Limit: 20 * time.Minute, Step: func(node, step string) { t.say(node + ": " + step) }})
		}
		for _, r := range results {
			report(r)
		}
		return err
	}
	return p, nil
}
