package slurm

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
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
	Folder    string    `json:"folder,omitempty"`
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

// Ended says that the state is a last one.
func (j Listed) Ended() bool { return slices.Contains(lastStates, j.State) }

var lastStates = strings.Fields("BOOT_FAIL CANCELLED COMPLETED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED REVOKED TIMEOUT")

// A Detailed job is one with what only its owner has a use for. It may have ended.
type Detailed struct {
	Listed
	// Number is the job's own, also where its ID is that of an array's task.
	Number  int    `json:"-"`
	Account string `json:"account,omitempty"`
	// Limit is such as 1-12:00:00, and Resources such as cpu=4,mem=2G,node=1.
	Limit     string `json:"limit,omitempty"`
	Resources string `json:"resources,omitempty"`
	// Code and Signal tell how the script ended.
	Code   int `json:"-"`
	Signal int `json:"-"`
	// The history has none of these paths. In Output and Errors, AnyNode may stand for a part.
	Script string `json:"script,omitempty"`
	Output string `json:"output,omitempty"`
	Errors string `json:"errors,omitempty"`
}

// Jobs lists all that have not ended.
func (c Client) Jobs(ctx context.Context) ([]Listed, error) {
	known, err := c.Known(ctx)
	return Unended(known), err
}

// Unended picks the jobs that wait or run.
func Unended(known []Detailed) (jobs []Listed) {
	for _, job := range known {
		if !job.Ended() {
			jobs = append(jobs, job.Listed)
		}
	}
	return jobs
}

// Known lists all that the controller has, which forgets a job some minutes after its end.
func (c Client) Known(ctx context.Context) ([]Detailed, error) { return c.known(ctx) }

func (c Client) known(ctx context.Context, args ...string) (jobs []Detailed, _ error) {
	names := strings.Fields(`JobArrayID Name UserName Partition State Reason NodeList NumCPUs WorkDir SubmitTime StartTime EndTime
		JobID Account TimeLimit tres-alloc exit_code Command STDOUT STDERR BatchHost BatchFlag`)
	end := fieldEnd()
	rows, err := c.rows(ctx, len(names), end, "squeue", append(args, "--all", "--states=all", "--Format="+strings.Join(names, ":"+end+",")+":"+end)...)
	for _, f := range rows {
		status := whole(f[16])
		job := Detailed{Listed: Listed{ID: f[0], Name: f[1], User: f[2], Queue: f[3], State: f[4], Reason: given(f[5]), Nodes: f[6], CPUs: whole(f[7]),
			Folder: f[8], Submitted: moment(f[9]), Start: moment(f[10]), End: moment(f[11])},
			Number: whole(f[12]), Account: given(f[13]), Limit: f[14], Resources: given(f[15]), Code: status >> 8 & 0xff, Signal: status & 0x7f}
		if f[21] != "0" { // salloc's and srun's jobs have no files
			job.Script, job.Output, job.Errors = given(f[17]), job.fileName(f[18], given(f[20])), job.fileName(f[19], given(f[20]))
		}
		if job.Errors == job.Output {
			job.Errors = ""
		}
		jobs = append(jobs, job)
	}
	return jobs, err
}

// given is empty for Slurm's words for nothing.
func given(text string) string {
	switch text {
	case "(null)", "None", "None assigned", "N/A", "n/a":
		return ""
	}
	return text
}

// ErrNoJob follows an id of which Slurm knows nothing.
var ErrNoJob = errors.New("is not a job that Slurm has")

var (
	jobID    = regexp.MustCompile(`^[1-9]\d{0,9}([_+]\d{1,10}|_\[[\d,:%-]+\])?$`)
	throttle = regexp.MustCompile(`%\d+`)
)

// ValidID says that a text has the form of a job's id, or that of an array's tasks, as 7_[1-3] has.
func ValidID(id string) bool { return jobID.MatchString(id) }

// Family returns the id of the array or the heterogeneous job that an id is part of, or else that id.
func Family(id string) string { return id[:strings.IndexAny(id+"_", "_+")] }

// Find returns all of the Family of an id that the controller has.
func (c Client) Find(ctx context.Context, id string) ([]Detailed, error) {
	if !ValidID(id) {
		return nil, fmt.Errorf("%.40q %w", id, ErrNoJob)
	}
	jobs, err := c.known(ctx, "--jobs="+Family(id))
	if err == nil && jobs == nil || err != nil && strings.Contains(err.Error(), "Invalid job id") {
		return nil, fmt.Errorf("%s %w", id, ErrNoJob)
	}
	return jobs, err
}

// Cancel ends a job, or tasks of an array.
func (c Client) Cancel(ctx context.Context, id string) error {
	// scancel says nothing of a job that it does not find.
	if jobs, err := c.Find(ctx, id); err != nil {
		return err
	} else if Unended(jobs) == nil {
		return errors.New("job " + id + " has ended")
	}
	_, err := c.run(ctx, "scancel", throttle.ReplaceAllString(id, ""))
	return err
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
