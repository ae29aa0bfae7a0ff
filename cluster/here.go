package cluster

import (
	"cmp"
	"os"
	"slices"

	"github.com/huddle-hpc/huddle/internal/hosts/roster"
	"github.com/huddle-hpc/huddle/internal/tree"
)

const localhost = "localhost"

func thisHost() string {
	name, _ := os.Hostname()
	return cmp.Or(name, localhost)
}

// spareLogin moves this machine to a plan of its own, where plain ssh would have reached it.
func spareLogin(plans []roster.Plan) (spared []roster.Plan) {
	names := []string{thisHost(), localhost}
	isHere := func(m tree.Member) bool {
		return slices.Contains(names, m.Target.Host) && m.Target.User == "" && m.Target.Port == 0 && m.Gateways == nil
	}
	for _, plan := range plans {
		if plan.Local || plan.Connect != "" || !slices.ContainsFunc(plan.Nodes(), isHere) {
			spared = append(spared, plan)
			continue
		}
		if others := plan.Only(func(m tree.Member) bool { return !isHere(m) }); others.Count > 0 {
			spared = append(spared, others)
		}
		here := plan.Only(isHere)
		spared = append(spared, roster.Plan{
			Members: here.Nodes(), Count: here.Count, Local: true, AtHome: true, Sudo: plan.Sudo, Network: plan.Network, Agent: plan.Agent,
		})
	}
	return spared
}
