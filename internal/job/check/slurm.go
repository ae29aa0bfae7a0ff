package check

import (
	"context"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/slurm"
)

// owner is the name under which Slurm holds a node for its checks.
const owner = "check"

// slurmPatience keeps the whole within the minute that Slurm gives a health check.
const slurmPatience = 14 * time.Second

// A Hook is the role in which slurmd runs a program.
type Hook int

// The hooks.
const (
	ByHand Hook = iota
	HealthCheck
	Prolog
	Epilog
)

// HookOf tells the role from the environment.
func HookOf(getenv func(string) string) Hook {
	switch script := getenv("SLURM_SCRIPT_CONTEXT"); {
	case script == "prolog_slurmd":
		return Prolog
	case script == "epilog_slurmd":
		return Epilog
	case getenv("SLURMD_NODENAME") != "" && getenv("SLURM_JOB_ID") == "":
		return HealthCheck
	}
	return ByHand
}

// Tell drains a node that failed, with its findings as the reason, and releases one that is
// OK. Around a job, a node that is OK asks nothing of the controller: each job would pay for it.
func (h Hook) Tell(ctx context.Context, client slurm.Client, r Report) error {
	ctx, cancel := context.WithTimeout(ctx, slurmPatience)
	defer cancel()
	switch {
	case r.State == cluster.Failed:
		return client.Drain(ctx, r.Node, owner, r.Cause())
	case r.State == cluster.OK && h != Prolog && h != Epilog:
		return client.Release(ctx, r.Node, owner)
	}
	return nil
}

// MayFail says whether the program should exit with an error for this node. Slurm answers
// that of a prologue or epilogue with a drain of its own, which nothing would release, unless
// the node is drained already. It is also the only way to keep a job off a bad node.
func (h Hook) MayFail(r Report) bool { return h == ByHand || h == Prolog && r.State != cluster.OK }
