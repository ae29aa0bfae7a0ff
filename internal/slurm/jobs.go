package slurm

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// A Listed job is one that waits or runs. Its texts are the user's, and may hold anything.
type Listed struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	User  string `json:"user"`
	UID   int    `json:"-"`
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
	const layout = "2006-01-02T15:04:05"
	if len(text) != len(layout) { // as for most jobs that wait, and an error is slow to make
		return time.Time{}
	}
	t, _ := time.ParseInLocation(layout, text, time.Local)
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

const queuedFields = `JobArrayID Name UserName Partition State Reason NodeList NumCPUs WorkDir SubmitTime StartTime EndTime
	JobID Account TimeLimit tres-alloc exit_code Command STDOUT STDERR BatchHost BatchFlag RestartCnt UserID`

func (c Client) known(ctx context.Context, args ...string) (jobs []Detailed, _ error) {
	names := strings.Fields(queuedFields)
	cutter := newCutter(len(names), func(row []string) { jobs = append(jobs, queued(row)) })
	format := "--Format=" + strings.Join(names, ":"+cutter.end+",") + ":" + cutter.end
	if err := c.list(ctx, cutter, "squeue", append(args, "--all", "--states=all", format)...); err != nil {
		return nil, err
	}
	return jobs, nil
}

// queued reads a row of queuedFields.
func queued(f []string) Detailed {
	job := Detailed{Listed: Listed{ID: f[0], Name: f[1], User: f[2], UID: whole(f[23]), Queue: f[3], State: f[4], Reason: given(f[5]), Nodes: f[6], CPUs: whole(f[7]),
		Folder: f[8], Submitted: moment(f[9]), Start: moment(f[10]), End: moment(f[11])},
		Number: whole(f[12]), Account: given(f[13]), Limit: f[14], Resources: given(f[15])}
	if job.setExit(f[16]); f[21] == "0" { // salloc's and srun's jobs have no files
		return job
	}
	job.Script, job.Output = given(f[17]), job.fileName(given(f[18]), given(f[20]), f[22])
	if pattern := given(f[19]); pattern != "" && pattern != f[18] {
		if name := job.fileName(pattern, given(f[20]), f[22]); name != job.Output {
			job.Errors = name
		}
	}
	return job
}

// setExit reads CODE:SIGNAL, or the status of wait(2) that squeue prints in Slurm 22.05.
func (j *Detailed) setExit(text string) {
	if code, signal, both := strings.Cut(text, ":"); both {
		j.Code, j.Signal = whole(code), whole(signal)
	} else {
		j.Code, j.Signal = whole(text)>>8&0xff, whole(text)&0x7f
	}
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

// Patterns are compiled on first use, since every huddle starts with this package.
var jobID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[1-9]\d{0,9}([_+]\d{1,10}|_\[[\d,:%-]+\])?$`) })

// ValidID says that a text has the form of a job's id, or that of an array's tasks, as 7_[1-3] has.
func ValidID(id string) bool { return jobID().MatchString(id) }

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
	if tasks, _, throttled := strings.Cut(id, "%"); throttled {
		id = tasks + "]"
	}
	_, err := c.run(ctx, "scancel", id)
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
