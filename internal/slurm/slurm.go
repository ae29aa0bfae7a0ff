// Package slurm is all that speaks to Slurm. A Client submits, lists, cancels and drains
// through Slurm's own commands. A Job knows how to start a step that has all of an
// allocation's CPUs, memory and GPUs on its nodes, with one task on each.
//
// The step can run beside the job's others. Its tasks get no PMI from Slurm, are
// confined to the allocation but not bound within it, and see the job's variables
// rather than those of a step with one task a node.
package slurm

import (
	"slices"
	"strconv"
	"strings"

	"github.com/huddle-hpc/huddle/nodeset"
)

// A Job is an allocation, as seen from inside.
type Job struct {
	ID  string
	env []string
}

// Inside returns the job that an environment belongs to.
func Inside(env []string) (job Job, found bool) {
	job.env = env
	job.ID = job.get("SLURM_JOB_ID")
	return job, job.ID != "" && job.get("SLURM_JOB_NODELIST") != ""
}

func (j Job) get(name string) string {
	for _, variable := range j.env {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}

// Lists of variables, in which * ends a prefix.
const (
	// srun reads these as options, and the job's would shape the step.
	options = "SLURM_* SRUN_* SLURMD_* PMI_* PMIX_*"
	// These options lead to the controller and the network, or are a plug-in's.
	needed = "SLURM_CONF SLURM_CONF_SERVER SLURM_JWT SLURM_CLUSTER_NAME SLURM_WORKING_CLUSTER SLURM_NODE_ALIASES SLURM_NETWORK " +
		"SLURM_SPANK_* PMIX_MCA_*"
	// These describe one task, and would mislead a rank.
	ofTask = "SLURM_PROCID SLURM_LOCALID SLURM_GTIDS SLURM_TASK_PID SLURM_DISTRIBUTION SLURM_STEP_NUM_TASKS SLURM_STEP_TASKS_PER_NODE " +
		"SLURM_CPU_BIND SLURM_CPU_BIND_LIST SLURM_CPU_BIND_TYPE SLURM_CPU_BIND_VERBOSE"
	// These are right only as the new step sets them on each node.
	ofNode = "SLURM_STEP* SLURM_SRUN_* SLURM_LAUNCH_* SLURM_TOPOLOGY_* SLURM_NODEID SLURM_CPUS_ON_NODE SLURM_GPUS_ON_NODE SLURM_JOB_GPUS " +
		"SLURM_PTY_* SLURM_PMI* SLURM_MPI_TYPE SLURMD_* PMI_* PMIX_*"
	// These only repeat the options of our step.
	ofStep = "SLURM_NTASKS SLURM_NPROCS SLURM_NTASKS_PER_NODE SLURM_MEM_PER_NODE SLURM_OVERLAP SLURM_WHOLE SLURM_UNBUFFEREDIO SLURM_MPI_TYPE"
)

func among(variable, list string) bool {
	return slices.ContainsFunc(strings.Fields(list), func(name string) bool {
		return strings.HasPrefix(variable, strings.TrimSuffix(name+"=", "*="))
	})
}

// WithoutStep drops the variables that describe the step, node or task that env comes from.
func WithoutStep(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(variable string) bool {
		return strings.HasPrefix(variable, "SLURM") && among(variable, ofTask+" "+ofNode)
	})
}

// A Step is a call of srun.
type Step struct {
	Nodes []string
	// GPUs is how many each node gives the step, or Inherited.
	GPUs int
	// Unbuffered passes on output that has no newline.
	Unbuffered bool
}

// Command returns the words and the environment that run argv once on each node, in the home folder.
func (j Job) Command(step Step, argv ...string) (words, env []string) {
	count := strconv.Itoa(len(step.Nodes))
	hosts := HostList(nodeset.Of(step.Nodes...).String()) // Linux takes no argument over 128 KiB
	words = []string{
		"srun", "--jobid=" + j.ID, "--job-name=huddle", "--nodes=" + count, "--ntasks=" + count, "--ntasks-per-node=1",
		"--nodelist=" + hosts, "--mem=0", "--cpu-bind=none", "--mpi=none",
		"--kill-on-bad-exit=0", "--no-kill", "--wait=0", "--export=ALL", "--chdir=/",
	}
	words = append(words, step.gpuFlags()...)
	if step.Unbuffered {
		words = append(words, "--unbuffered")
	}
	words = append(words, "/bin/sh", "-c", "cd 2>/dev/null; unset "+ofTask+" "+ofStep+`; exec env "$@"`, "sh")
	// As flags, these would be errors before Slurm 20.11, where steps behave so anyway.
	env = []string{"SLURM_OVERLAP=1", "SLURM_WHOLE=1", "SLURM_JOB_ID=" + j.ID}
	for _, variable := range j.env {
		switch {
		case !among(variable, options) || among(variable, needed):
			env = append(env, variable)
		case !among(variable, ofTask+" "+ofNode):
			words = append(words, variable)
		}
	}
	return append(words, argv...), env
}
