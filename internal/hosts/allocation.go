package hosts

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/nodeset"
)

// ErrUnnamed says that neither the selection nor the environment names nodes.
var ErrUnnamed = errors.New("no nodes: name them with -w SET, -g GROUP, -a, --hostfile FILE or --local N")

func (r *reader) getenv(name string) string { return connect.Origin{Env: r.env}.Getenv(name) }

// allocation returns the nodes that the environment names: at least one.
func (r *reader) allocation() (list, error) {
	const slurm = "SLURM_JOB_NODELIST"
	if text := r.getenv(slurm); text != "" {
		return r.slurmJob("$"+slurm, text)
	}
	for _, variable := range []string{"PBS_NODEFILE", "OAR_NODEFILE", "OAR_NODE_FILE", "WCOLL"} {
		path := r.getenv(variable)
		if path == "" {
			continue
		}
		r.stdin = nil // it is the command's, unless a flag names it
		listed, err := r.hostfile(path)
		if err != nil {
			return nil, fmt.Errorf("$%s: %w", variable, err)
		}
		if len(listed) == 0 {
			return nil, fmt.Errorf("no nodes: $%s names %s, which is empty", variable, path)
		}
		for i := range listed {
			listed[i].bare = listed[i].bare && variable == "WCOLL"
		}
		return listed, nil
	}
	return nil, ErrUnnamed
}

func (r *reader) slurmJob(place, text string) (list, error) {
	nodes, err := parseNodes(place, text)
	if err != nil {
		return nil, err
	}
	slots, err := r.slurmSlots(len(nodes))
	if err != nil {
		return nil, err
	}
	listed := make(list, len(nodes))
	for i, n := range nodes {
		listed[i] = mention{names: nodeset.Of(n.Host), slots: slots[i], place: place}
	}
	return listed, nil
}

// slurmSlots prefers the tasks that were asked for to the CPUs that were given.
// Inside a job step the tasks are the step's, and may not cover the job's nodes.
func (r *reader) slurmSlots(nodes int) ([]int, error) {
	var err error
	for _, variable := range []string{"SLURM_TASKS_PER_NODE", "SLURM_JOB_CPUS_PER_NODE"} {
		if text := r.getenv(variable); text != "" {
			if slots := expandCounts(text, nodes); len(slots) == nodes {
				return slots, nil
			}
			err = fmt.Errorf("$%s: %.80q does not give a count for each of the job's %d nodes", variable, text, nodes)
		}
	}
	return slices.Repeat([]int{1}, nodes), err
}

// expandCounts turns Slurm's 2(x3),1 into 2, 2, 2, 1. It returns nil for text
// that is malformed or gives more than limit counts.
func expandCounts(text string, limit int) []int {
	var counts []int
	for item := range strings.SplitSeq(text, ",") {
		countText, timesText, repeated := strings.Cut(strings.TrimSuffix(item, ")"), "(x")
		if !repeated {
			timesText = "1"
		}
		count, countErr := parseCount("a count", countText, maxSlots)
		times, timesErr := parseCount("a repeat", timesText, limit-len(counts))
		if countErr != nil || timesErr != nil {
			return nil
		}
		counts = append(counts, slices.Repeat([]int{count}, times)...)
	}
	return counts
}
