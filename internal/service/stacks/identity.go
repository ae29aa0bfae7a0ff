package stacks

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// MaxRanks is the size of the largest job that is recognised.
const MaxRanks = 1 << 22

// An Identity is what a launcher told a process about itself.
type Identity struct {
	// Launcher is empty for a process that is no rank.
	Launcher string
	// Job is equal for the ranks of one job, on every node.
	Job string
	// Slurm is JOB or JOB.STEP, whichever launcher was used inside that.
	Slurm string
	Rank  int
	// Size is 0 if the launcher did not say.
	Size int
}

// hydraContact is the address of mpiexec, as its proxy on each node was told it.
var hydraContact = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`--control-port (\S+)`) })

// identify reads an environment. Launchers nest and their variables are inherited, so
// those that are found inside others come first. ancestry gives the command lines of
// the process's ancestors, the nearest first.
func identify(env map[string]string, ancestry func() string) Identity {
	slurm, step := env["SLURM_JOB_ID"], env["SLURM_STEP_ID"]
	// A batch script or salloc's shell has a task's variables, but no step or a huge one.
	_, inStep := number(step)
	if inStep = inStep && slurm != ""; inStep {
		slurm += "." + step
	}
	var launcher, job, rank, size string
	switch {
	case env["HUDDLE_JOB"] != "":
		launcher, job, rank, size = "huddle", env["HUDDLE_JOB"], env["HUDDLE_RANK"], cmp.Or(env["PMI_SIZE"], env["HUDDLE_COUNT"])
	case env["OMPI_COMM_WORLD_RANK"] != "":
		launcher, rank, size = "mpirun", env["OMPI_COMM_WORLD_RANK"], env["OMPI_COMM_WORLD_SIZE"]
		job = cmp.Or(env["PMIX_NAMESPACE"], env["OMPI_MCA_ess_base_jobid"], "mpirun-"+size)
	case env["PMIX_RANK"] != "" && !strings.HasPrefix(env["PMIX_NAMESPACE"], "slurm."):
		launcher, job, rank, size = "pmix", cmp.Or(env["PMIX_NAMESPACE"], "pmix"), env["PMIX_RANK"], env["PMI_SIZE"]
	case env["PMI_RANK"] != "" && (!inStep || env["MPI_LOCALRANKID"] != ""): // srun sets the first, but only Hydra the second
		launcher, rank, size = "pmi", env["PMI_RANK"], env["PMI_SIZE"]
		job = cmp.Or(env["PMI_JOBID"], "pmi-"+size)
		if contact := hydraContact().FindStringSubmatch(ancestry()); contact != nil {
			launcher, job = "hydra", "hydra-"+strings.ReplaceAll(contact[1], ":", "-") // a colon would make it NODE:PID
		}
	case inStep:
		launcher, job, rank, size = "srun", slurm, env["SLURM_PROCID"], cmp.Or(env["SLURM_STEP_NUM_TASKS"], env["SLURM_NTASKS"])
	}
	id := Identity{Launcher: launcher, Job: clip(job), Slurm: clip(slurm)}
	var valid bool
	if id.Rank, valid = number(rank); !valid {
		return Identity{}
	}
	id.Size, _ = number(size)
	return id
}

func number(text string) (n int, valid bool) {
	if n, err := strconv.Atoi(text); err == nil && n >= 0 && n < MaxRanks {
		return n, true
	}
	return 0, false
}

// maxName is the most that is kept of a name or an id.
const maxName = 255

func clip(name string) string { return name[:min(len(name), maxName)] }
