package standing

import (
	"context"
	"fmt"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/connect/srun"
	"github.com/huddle-hpc/huddle/internal/hosts/roster"
	"github.com/huddle-hpc/huddle/internal/slurm"
	"github.com/huddle-hpc/huddle/nodeset"
)

func newSrun(plan roster.Plan, origin connect.Origin) (connect.Identifier, error) {
	if plan.Allocation != nil {
		origin.Env = plan.Allocation
	}
	job, _ := slurm.Inside(origin.Environ())
	ctx, cancel := context.WithTimeout(context.Background(), plan.Members[0].Target.Patience())
	defer cancel()
	shares, err := job.Shares(ctx)
	if err != nil {
		return nil, err
	}
	gpus := map[string]int{}
	for _, share := range shares {
		nodes, err := nodeset.Parse(share.Nodes)
		if err != nil {
			return nil, fmt.Errorf("scontrol: %w", err)
		}
		for node := range nodes.All() {
			gpus[node] = share.GPUs
		}
	}
	var nodes []string
	for _, m := range plan.Members {
		nodes = append(nodes, m.Target.Host)
	}
	return srun.New(job, nodes, gpus)
}
