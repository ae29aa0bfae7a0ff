package cluster

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect/sshconfig"
	"github.com/huddle-hpc/huddle/internal/hosts"
	"github.com/huddle-hpc/huddle/internal/hosts/roster"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/standing"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// Stand puts the nodes in the standing tree, and returns as Run does. It is for the
// huddle program alone, which it starts again to hold them.
func (c *Cluster) Stand(ctx context.Context, idle time.Duration, fanout int, done func(Result)) ([]Result, error) {
	results, ranks := make([]Result, len(c.nodes)), make(map[string]int, len(c.nodes))
	for rank, node := range c.nodes {
		ranks[node] = rank
	}
	record := func(node string, contact tree.Contact, err error) {
		result := &results[ranks[node]]
		*result = Result{Node: node, Exit: -1, Via: contact.Via, Login: contact.Login}
		result.conclude(ctx, service.Outcome{Err: err})
		done(*result)
	}
	err := c.tree.Join(ctx, standing.Join{Idle: idle, Limit: fanout, Prompt: c.prompt, Done: record})
	if err != nil && ctx.Err() == nil {
		return nil, err
	}
	for rank, node := range c.nodes {
		if results[rank].Node == "" {
			record(node, tree.Contact{}, cmp.Or(context.Cause(ctx), errors.New("the standing tree did not tell")))
		}
	}
	return results, failures(results)
}

// inherit splits the plan so that nodes named as the group "up" are reached as they
// stand, except where the plan says otherwise.
func inherit(own roster.Plan, nodes []hosts.Node) (plans []roster.Plan) {
	var standings []*roster.Plan
	stands := make(map[string]*roster.Plan, len(nodes))
	for _, node := range nodes {
		if stands[node.Name] = node.Stands; !slices.Contains(standings, node.Stands) {
			standings = append(standings, node.Stands)
		}
	}
	if len(standings) == 1 && standings[0] == nil {
		return []roster.Plan{own}
	}
	for _, standing := range standings {
		plan := own
		if standing != nil {
			plan = merge(own, standing)
		}
		plans = append(plans, plan.Only(func(m tree.Member) bool { return stands[m.Name] == standing }))
	}
	return plans
}

// merge fills in what own leaves open. Sudo is never implied.
func merge(own roster.Plan, standing *roster.Plan) roster.Plan {
	if !own.Local && own.Connect == "" {
		if own.SSHConfig != "" && own.SSHConfig != "none" {
			own.SSHConfig, _ = filepath.Abs(own.SSHConfig)
		}
		if here, err := os.Getwd(); err == nil && here != standing.Dir {
			own.SSHOptions = slices.Clone(own.SSHOptions)
			for i, setting := range own.SSHOptions {
				own.SSHOptions[i] = sshconfig.Anchor(setting, here)
			}
		}
		own.Local, own.Connect, own.Dir = standing.Local, standing.Connect, standing.Dir
		own.SSHConfig, own.SSHOptions = cmp.Or(own.SSHConfig, standing.SSHConfig), slices.Concat(own.SSHOptions, standing.SSHOptions)
	}
	own.AllRelay, own.Network = own.AllRelay || standing.AllRelay, cmp.Or(own.Network, standing.Network)

	own.Members = slices.Clone(own.Members)
	places, labels := map[string]int{}, map[string]string{}
	for i, m := range own.Members {
		places[roster.NameOf(m)] = i
	}
	for _, m := range standing.Members {
		name := roster.NameOf(m)
		if _, known := places[name]; !known {
			places[name] = len(own.Members)
			own.Members = append(own.Members, tree.Member{Name: name, Target: m.Target})
		}
		labels[m.Name] = own.Members[places[name]].Name
	}
	for _, m := range standing.Members {
		merged := &own.Members[places[roster.NameOf(m)]]
		merged.Relay, merged.Target.User = merged.Relay || m.Relay, cmp.Or(merged.Target.User, m.Target.User)
		if merged.Gateways == nil {
			for _, gateway := range m.Gateways {
				merged.Gateways = append(merged.Gateways, labels[gateway])
			}
		}
	}
	return own
}
