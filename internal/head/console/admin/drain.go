package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/slurm"
	"github.com/huddle-hpc/huddle/nodeset"
)

// drainOwner stands before the reason that Slurm shows.
const drainOwner = "console"

type nodesRequest struct {
	Nodes string `json:"nodes"`
}

type drainRequest struct {
	nodesRequest
	Reason string `json:"reason"`
}

// planSlurm makes a plan whose outcomes are what Slurm says of the nodes afterwards.
func (a *admin) planSlurm(ctx context.Context, nodes string, drains bool, change func(ctx context.Context, c slurm.Client, hosts string) error) (*Plan, error) {
	if err := a.notInDemo("drain or resume nodes"); err != nil {
		return nil, err
	}
	_, set, err := selected(a.Served(), nodes)
	if err != nil {
		return nil, err
	} else if err := a.Slurm.View(ctx).Err; err != nil {
		return nil, err
	}
	return &Plan{kind: "nodes", nodes: set, work: func(ctx context.Context, t *progress) error {
		client := a.Slurm.Client()
		failure := change(ctx, client, set.String())
		a.Slurm.Changed()
		found, err := client.Nodes(ctx, "")
		if err != nil {
			return errors.Join(failure, err)
		}
		queued := byName(found)
		for name := range set.All() {
			n, known := queued[name]
			if text := strings.TrimSuffix(n.State+": "+n.Reason, ": "); !known {
				t.report(name, cluster.Failed, nil, "it is in no queue")
			} else if drains && n.Drained() || !drains && !n.IsOut() {
				t.report(name, cluster.OK, nil, text)
			} else {
				t.report(name, cluster.Failed, nil, "it is still "+text)
			}
		}
		return failure
	}}, nil
}

func (a *admin) drain(ctx context.Context, in drainRequest) (*Plan, error) {
	reason := strings.Join(strings.Fields(in.Reason), " ")
	if reason == "" || len([]rune(reason)) > 200 {
		return nil, errors.New("give a reason of at most 200 characters, which users see")
	}
	p, err := a.planSlurm(ctx, in.Nodes, true, func(ctx context.Context, c slurm.Client, hosts string) error {
		return c.Drain(ctx, hosts, drainOwner, reason)
	})
	if err == nil {
		p.Title, p.Notes = fmt.Sprintf("Drain %s: %s", p.nodes, reason), []string{"jobs that run there go on, and no new ones start"}
	}
	return p, err
}

func (a *admin) resume(ctx context.Context, in nodesRequest) (*Plan, error) {
	p, err := a.planSlurm(ctx, in.Nodes, false, func(ctx context.Context, c slurm.Client, hosts string) error { return c.Resume(ctx, hosts) })
	if err != nil {
		return nil, err
	}
	p.Title = fmt.Sprint("Resume ", p.nodes)
	reasons := map[string][]string{}
	for _, n := range a.Slurm.View(ctx).Nodes {
		if p.nodes.Contains(n.Name) && n.IsOut() {
			reasons[n.Reason] = append(reasons[n.Reason], n.Name)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(reasons)) {
		note := fmt.Sprintf("%s: out of service for %q", nodeset.Of(reasons[reason]...), reason)
		if strings.Contains(reason, "alarm ") {
			note += "; an alarm that still fires drains again, unless it is silenced"
		}
		p.Notes = append(p.Notes, note)
	}
	return p, nil
}
