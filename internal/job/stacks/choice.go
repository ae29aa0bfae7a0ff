package stacks

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/job/ps"
)

// squeueLimit is how long Slurm's controller may take.
const squeueLimit = 20 * time.Second

// A Choice says which job is meant. The zero Choice takes any.
type Choice struct {
	// Name is a program's name, or a job's id, or the id of the Slurm job or step it is in.
	Name string
	// IDs are taken for a job of their own, whatever they are.
	IDs []ps.ID
}

// ParseChoice reads a name, or ids, or nothing.
func ParseChoice(args []string) (choice Choice, err error) {
	if len(args) == 1 && !strings.Contains(args[0], ":") {
		if choice.Name = args[0][strings.LastIndexByte(args[0], '/')+1:]; choice.Name == "" {
			return choice, fmt.Errorf("%.80q names no program or job", args[0])
		}
		return choice, nil
	}
	for _, arg := range args {
		id, err := ps.ParseID(arg)
		if err != nil {
			return choice, fmt.Errorf("give one program or job, or any number of ids: %w", err)
		}
		choice.IDs = append(choice.IDs, id)
	}
	return choice, nil
}

// Locate returns the nodes that the choice implies, if any, and the choice as a cluster
// of those nodes knows it.
func (c Choice) Locate(ctx context.Context) (nodes []string, _ Choice, err error) {
	if nodes, c.IDs = ps.Select(c.IDs); !regexp.MustCompile(`^\d+([_+]\d+)?(\.\d+)?$`).MatchString(c.Name) {
		return nodes, c, nil
	}
	job, _, _ := strings.Cut(c.Name, ".")
	ctx, cancel := context.WithTimeout(ctx, squeueLimit)
	defer cancel()
	squeue := exec.CommandContext(ctx, "squeue", "--noheader", "--states=all", "--jobs="+job, "--format=%A %T %N")
	// The user's defaults for squeue could hide the job.
	squeue.Env = slices.DeleteFunc(squeue.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "SQUEUE_") })
	out, err := squeue.Output()
	var refusal *exec.ExitError
	switch fields := strings.Fields(string(out)); {
	case errors.Is(err, exec.ErrNotFound):
		return nil, c, nil
	case errors.As(err, &refusal) && len(refusal.Stderr) > 0:
		return nil, c, fmt.Errorf("asking Slurm for the nodes of job %s: %s", job, strings.TrimSpace(string(refusal.Stderr)))
	case err != nil:
		return nil, c, fmt.Errorf("asking Slurm for the nodes of job %s: %w", job, err)
	case len(fields) < 2:
		return nil, c, fmt.Errorf("there is no job %s in Slurm", job)
	case strings.Count(string(out), "\n") > 1:
		return nil, c, fmt.Errorf("job %s has several parts in Slurm: name one as squeue shows it", job)
	case len(fields) < 3 || !slices.Contains([]string{"RUNNING", "SUSPENDED", "STOPPED", "COMPLETING"}, fields[1]):
		return nil, c, fmt.Errorf("job %s is not running: Slurm says it is %s", job, strings.ToLower(fields[1]))
	default:
		c.Name = fields[0] + c.Name[len(job):] // a task of an array has an id of its own
		return fields[2:3], c, nil
	}
}
