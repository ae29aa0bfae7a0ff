package slurm

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
)

// Inherited leaves a step's GPUs to the job's own request.
const Inherited = -1

func (s Step) gpuFlags() []string {
	total := fmt.Sprint("--gpus=", s.GPUs*len(s.Nodes))
	switch {
	case s.GPUs == Inherited:
		return nil
	case s.GPUs == 0:
		return []string{"--gres=none"}
	case len(s.Nodes) == 1: // Slurm 22.05 refuses a count by node here
		return []string{total}
	}
	return []string{total, fmt.Sprint("--gpus-per-node=", s.GPUs)}
}

// A Share is how many GPUs the job has on each of some nodes.
type Share struct {
	Nodes string // a host list
	GPUs  int
}

// Shares is empty unless the job counts GPUs otherwise than by node. A step with fewer
// tasks than the job would then get fewer GPUs, if it did not ask for each node's.
func (j Job) Shares(ctx context.Context) ([]Share, error) {
	if j.get("SLURM_GPUS")+j.get("SLURM_GPUS_PER_TASK")+j.get("SLURM_GPUS_PER_SOCKET")+j.get("SLURM_NTASKS_PER_GPU") == "" &&
		!strings.Contains(j.get("SLURM_TRES_PER_TASK"), "gpu") {
		return nil, nil
	}
	cmd := exec.CommandContext(ctx, "scontrol", "--details", "show", "job", j.ID)
	cmd.Env = j.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("asking scontrol for the job's GPUs: %w: %.200s", err, bytes.TrimSpace(out))
	}
	return parseShares(string(out), j.ID), nil
}

// parseShares looks only at one job, since an array's id also stands for all its tasks.
func parseShares(details, id string) (shares []Share) {
	_, details, _ = strings.Cut("\n"+details, "\nJobId="+id+" ")
	details, _, _ = strings.Cut(details, "\nJobId=")
	line := regexp.MustCompile(`(?m)^ +Nodes=(\S+) CPU_IDs=.* GRES=(\S*)$`)
	gpus := regexp.MustCompile(`(?:^|,)gpu(?::[^:,(]+)?(?::|\(CNT:)(\d+)(?:[(),]|$)`)
	for _, found := range line.FindAllStringSubmatch(details, -1) {
		share := Share{Nodes: found[1]}
		for _, kind := range gpus.FindAllStringSubmatch(found[2], -1) {
			count, _ := strconv.Atoi(kind[1])
			share.GPUs += count
		}
		shares = append(shares, share)
	}
	return shares
}
