package jobs

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/console/desk"
	"github.com/huddle-hpc/huddle/internal/slurm"
	"github.com/huddle-hpc/huddle/internal/stored"
)

const (
	recordFormat = 1
	// These say for how long Slurm's answer about a job with no record is used.
	askAgain, askAfterFailure = time.Hour, 30 * time.Second
)

// A Record is what a desk knows of a job, which is all but its state.
type Record struct {
	Format    int       `json:"format"`
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Submitted time.Time `json:"submitted"`
	// Folder is where it runs. Errors is empty where those go to the Output.
	Folder      string `json:"folder"`
	Output      string `json:"output,omitempty"`
	Errors      string `json:"errors,omitempty"`
	Interactive bool   `json:"interactive,omitempty"`
	// Path is the Folder as the routes of files name it, where the way there is known. Slurm resolves links.
	Path string `json:"path,omitempty"`
	// Request is missing if the job was not submitted here.
	Request *Request `json:"request,omitempty"`
}

// A clerk is a desk's half of the package.
type clerk struct {
	*desk.Desk
	mu    sync.Mutex
	asked map[string]asked
}

type asked struct {
	until time.Time
	job   slurm.Detailed
	err   error
}

func (c *clerk) recordPath(id string) string { return c.InState(filepath.Join("jobs", id+".json")) }

// recorded returns a record with no ID if there is none.
func (c *clerk) recorded(id string) (record Record, err error) {
	err = stored.Read(c.recordPath(id), recordFormat, &record)
	return record, err
}

func (c *clerk) list(*http.Request) ([]Record, error) {
	found, err := os.ReadDir(c.InState("jobs"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var numbers []int
	for _, file := range found {
		if number, err := strconv.Atoi(strings.TrimSuffix(file.Name(), ".json")); err == nil {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	records := []Record{}
	for _, number := range slices.Backward(numbers[max(0, len(numbers)-usualLimit):]) {
		if record, err := c.recorded(strconv.Itoa(number)); err == nil && record.ID != "" { // its own route says what is wrong with one
			records = append(records, record)
		}
	}
	return records, nil
}

func (c *clerk) one(r *http.Request) (Record, error) { return c.find(r.Context(), r.PathValue("id")) }

// find knows a task by the record of its array, but for its files.
func (c *clerk) find(ctx context.Context, id string) (Record, error) {
	if !slurm.ValidID(id) {
		return Record{}, noJob(id)
	}
	record, err := c.recorded(slurm.Family(id))
	if err != nil || record.ID == id && record.Output != "" {
		return record, err
	}
	job, err := c.ask(ctx, id)
	switch {
	case err == nil:
		record.learn(job)
	case record.ID == "":
		return record, err
	default:
		record.Output, record.Errors = slurm.UsualOutput(record.Folder, id), ""
	}
	record.Format, record.ID = recordFormat, id
	return record, nil
}

func (r *Record) learn(job slurm.Detailed) {
	r.Name, r.Submitted, r.Folder, r.Output, r.Errors = job.Name, job.Submitted, job.Folder, job.Output, job.Errors
}

// ask keeps Slurm's answer from one poll to the next.
func (c *clerk) ask(ctx context.Context, id string) (slurm.Detailed, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.asked, func(_ string, old asked) bool { return time.Now().After(old.until) })
	answer, found := c.asked[id]
	if !found {
		jobs, err := c.own(context.WithoutCancel(ctx), id)
		answer = asked{until: time.Now().Add(askAfterFailure), err: cmp.Or(err, noJob(id))}
		if at := slices.IndexFunc(jobs, func(j slurm.Detailed) bool { return j.ID == id }); at >= 0 {
			answer = asked{until: time.Now().Add(askAgain), job: jobs[at]}
		}
		c.asked[id] = answer
	}
	return answer.job, answer.err
}

// own checks whose the job is, since Slurm shows everybody's and lets an operator cancel them.
func (c *clerk) own(ctx context.Context, id string) ([]slurm.Detailed, error) {
	jobs, err := c.Settings().Slurm.Find(ctx, id)
	if errors.Is(err, slurm.ErrNoJob) || err == nil && jobs[0].UID != os.Getuid() {
		return nil, noJob(id)
	}
	return jobs, err
}

func (c *clerk) cancel(r *http.Request) (api.None, error) {
	id := r.PathValue("id")
	if _, err := c.own(r.Context(), id); err != nil {
		return api.None{}, err
	}
	return api.None{}, c.Settings().Slurm.Cancel(r.Context(), id)
}
