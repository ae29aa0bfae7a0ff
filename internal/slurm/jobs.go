package slurm

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// A Listed job is one that waits or runs. Its texts are the user's, and may hold anything.
type Listed struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	User  string `json:"user"`
	Queue string `json:"queue"`
	// State is such as PENDING or RUNNING, and Reason says why it waits.
	State     string    `json:"state"`
	Reason    string    `json:"reason,omitempty"`
	Nodes     string    `json:"nodes,omitempty"`
	CPUs      int       `json:"cpus"`
	Folder    string    `json:"folder"`
	Submitted time.Time `json:"submitted,omitzero"`
	// Start and End are what Slurm expects, until they have come.
	Start time.Time `json:"start,omitzero"`
	End   time.Time `json:"end,omitzero"`
}

// moment is zero for a time that Slurm does not know.
func moment(text string) time.Time {
	t, _ := time.ParseInLocation("2006-01-02T15:04:05", text, time.Local)
	return t
}

// Jobs lists all that have not ended.
func (c Client) Jobs(ctx context.Context) (jobs []Listed, _ error) {
	rows, err := c.table(ctx, "squeue", "ijuPTrNCZVSe")
	for _, row := range rows {
		job := Listed{ID: row[0], Name: row[1], User: row[2], Queue: row[3], State: row[4], Nodes: row[6], CPUs: whole(row[7]),
			Folder: row[8], Submitted: moment(row[9]), Start: moment(row[10]), End: moment(row[11])}
		if row[5] != "None" {
			job.Reason = row[5]
		}
		jobs = append(jobs, job)
	}
	return jobs, err
}

// A Queue is a partition.
type Queue struct {
	Name    string `json:"queue"`
	Default bool   `json:"default"`
	// State is up, down, drain or inact, and Limit such as 1-12:00:00 or infinite.
	State string `json:"state"`
	Limit string `json:"limit"`
	Nodes string `json:"nodes"`
}

// Queues lists them all.
func (c Client) Queues(ctx context.Context) (queues []Queue, _ error) {
	rows, err := c.table(ctx, "sinfo", "PalN")
	for _, row := range rows {
		name, isDefault := strings.CutSuffix(row[0], "*")
		queues = append(queues, Queue{name, isDefault, row[1], row[2], row[3]})
	}
	return queues, err
}

// A Submission is a batch job. What it leaves empty is for the script's #SBATCH lines to say.
type Submission struct {
	Script, Name, Queue, Folder string
	Nodes, Tasks                int
	Limit                       time.Duration
}

// Submit returns the new job's id.
func (c Client) Submit(ctx context.Context, s Submission) (string, error) {
	args := []string{"--parsable"}
	for flag, text := range map[string]string{"job-name": s.Name, "partition": s.Queue, "chdir": s.Folder} {
		if text != "" {
			args = append(args, "--"+flag+"="+text)
		}
	}
	for flag, count := range map[string]int{"nodes": s.Nodes, "ntasks": s.Tasks, "time": int((s.Limit + time.Minute - 1) / time.Minute)} {
		if count > 0 {
			args = append(args, fmt.Sprint("--", flag, "=", count))
		}
	}
	out, err := c.run(ctx, s.Script, "sbatch", args...)
	id, _, _ := strings.Cut(strings.TrimSpace(out), ";")
	return id, err
}

// Cancel ends a job, or tasks of an array such as 7_[1-3].
func (c Client) Cancel(ctx context.Context, id string) error {
	if valid, _ := regexp.MatchString(`^[1-9]\d*([_+]\d+|_\[[\d,:%-]+\])?$`, id); !valid {
		return fmt.Errorf("%.40q is not a job's id", id)
	}
	// scancel says nothing of a job that it does not find.
	if out, err := c.run(ctx, "", "squeue", "--noheader", "--all", "--format=%i", "--jobs="+strings.Split(id, "_")[0]); err != nil {
		return err
	} else if out == "" {
		return errors.New("job " + id + " has ended")
	}
	_, err := c.run(ctx, "", "scancel", regexp.MustCompile(`%\d+`).ReplaceAllString(id, ""))
	return err
}
