package cluster

import (
	"cmp"
	"fmt"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/connect/srun"
	"github.com/huddle-hpc/huddle/internal/hosts"
	"github.com/huddle-hpc/huddle/internal/slurm"
	"github.com/huddle-hpc/huddle/nodeset"
)

// allot reports whether srun is to reach the nodes. If so they must be the allocation's,
// and those with no count of their own get its slots.
func allot(nodes []hosts.Node, options *Options) (bool, error) {
	origin := connect.Origin{Env: options.Allocation}
	job, inside := slurm.Inside(origin.Environ())
	if !inside || !options.Srun || options.Local > 0 || options.Connect != "" {
		return false, nil
	}
	const otherwise = "use --connect 'ssh %h' to go round Slurm"
	granted, err := hosts.Selection{Env: options.Allocation}.Nodes()
	if err != nil {
		return false, err
	}
	slots := make(map[string]int, len(granted))
	for _, node := range granted {
		slots[node.Host] = node.Slots()
	}
	var outside []string
	for i := range nodes {
		node := &nodes[i]
		if node.Host == localhost {
			node.Host = cmp.Or(origin.Getenv("SLURMD_NODENAME"), thisHost())
		}
		switch node.Stands = nil; {
		case slots[node.Host] == 0:
			outside = append(outside, node.Name)
		case node.User != "" || node.Port != 0 || options.User != "" || options.Routes != nil:
			return false, fmt.Errorf("srun takes no user, port or route; %s", otherwise)
		case node.Slots() == 0:
			node.Turns[0].Slots, node.Turns[0].Stated = slots[node.Host], true
		}
	}
	if outside != nil {
		return false, fmt.Errorf("%s: not in Slurm job %s, which has %s; %s", nodeset.Of(outside...), job.ID, origin.Getenv("SLURM_JOB_NODELIST"), otherwise)
	}
	options.Relay, options.ConnectTimeout = "", cmp.Or(options.ConnectTimeout, srun.Timeout)
	return true, nil
}
