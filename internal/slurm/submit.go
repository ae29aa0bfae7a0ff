package slurm

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// A Submission is a batch job. What it leaves empty is for the script's #SBATCH lines to say.
type Submission struct {
	// Script is the text, unless File has the absolute path of one, whose name the job then takes.
	Script, File string
	Args         []string
	// Folder is where sbatch runs.
	Folder, Name, Queue, Account string
	// MemoryMiB and GPUs are for each node.
	Nodes, Tasks, MemoryMiB, GPUs int
	Limit                         time.Duration
	// Env is added to this process's environment, all of which the job then gets.
	Env []string
}

// Submit returns the new job's id.
func (c Client) Submit(ctx context.Context, s Submission) (string, error) {
	args := []string{"--parsable"}
	for flag, text := range map[string]string{"--job-name=": s.Name, "--partition=": s.Queue, "--account=": s.Account} {
		if text != "" {
			args = append(args, flag+text)
		}
	}
	for flag, count := range map[string]int{"--nodes=": s.Nodes, "--ntasks=": s.Tasks, "--mem=": s.MemoryMiB, "--gres=gpu:": s.GPUs,
		"--time=": int((s.Limit + time.Minute - 1) / time.Minute)} {
		if count > 0 {
			args = append(args, fmt.Sprint(flag, count))
		}
	}
	if s.Env != nil {
		args = append(args, "--export=ALL")
	}
	if s.File != "" {
		args = append(append(args, s.File), s.Args...)
	}
	out, err := c.runWith(ctx, func(cmd *exec.Cmd) {
		cmd.Stdin, cmd.Dir, cmd.Env = strings.NewReader(s.Script), s.Folder, append(cmd.Env, s.Env...)
	}, "sbatch", args...)
	if _, why, refused := strings.Cut(fmt.Sprint(err), "sbatch: error: Batch job submission failed: "); refused && strings.Count(err.Error(), "sbatch: ") == 1 {
		return "", fmt.Errorf("the job was refused by Slurm: %s", why)
	}
	out = strings.TrimSpace(out)
	id, _, _ := strings.Cut(out[strings.LastIndexByte(out, '\n')+1:], ";") // a site's plug-in may print first
	if err == nil && !ValidID(id) {
		return "", fmt.Errorf("sbatch gave no job's id, as happens with --test-only; it printed %.200q", out)
	}
	return id, err
}
