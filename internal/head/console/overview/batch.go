package overview

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/batch"
	"github.com/huddle-hpc/huddle/internal/slurm"
	"github.com/huddle-hpc/huddle/nodeset"
)

// mostJobs is how many of the running, and of the waiting, are listed.
const mostJobs = 5

// A Word says how far Slurm's part of an answer can be trusted.
type Word struct {
	// State is up, absent, down, or silent while a question is open. With the last two, the rest is as of Time.
	State string    `json:"state"`
	Time  time.Time `json:"time,omitzero"`
	Error string    `json:"error,omitempty"`
}

func wordOf(v *batch.View) Word {
	switch {
	case v.Err == nil:
		return Word{"up", v.Time, ""}
	case errors.Is(v.Err, slurm.ErrAbsent):
		return Word{"absent", v.Time, v.Err.Error()}
	case errors.Is(v.Err, batch.ErrSilent):
		return Word{"silent", v.Time, v.Err.Error()}
	}
	return Word{"down", v.Time, v.Err.Error()}
}

// Use is that of a queue, or of all. Closed cores are free ones on nodes that are drained or down.
type Use struct {
	CPUs       int `json:"cpus"`
	UsedCPUs   int `json:"used_cpus"`
	ClosedCPUs int `json:"closed_cpus"`
	Running    int `json:"running"`
	Waiting    int `json:"waiting"`
}

func (u *Use) addNode(n *slurm.Node) {
	u.CPUs, u.UsedCPUs = u.CPUs+n.CPUs, u.UsedCPUs+n.UsedCPUs
	if n.Drained() || isDown(n) {
		u.ClosedCPUs += n.CPUs - n.UsedCPUs
	}
}

func (u *Use) addJob(job *slurm.Listed) {
	if waits(job) {
		u.Waiting++
	} else {
		u.Running++
	}
}

// waits is true of all that have no cores now.
func waits(job *slurm.Listed) bool { return job.Nodes == "" || job.State == "SUSPENDED" }

// A Queue is one of Slurm's, with its use.
type Queue struct {
	slurm.Queue
	Use
}

// Batch is Slurm at a glance.
type Batch struct {
	Word
	Use
	Queues []Queue `json:"queues"`
	// Jobs are the largest that run, and then those that have waited longest.
	Jobs []Job `json:"jobs"`
}

// A Job has a Name and a User only for its owner and for admins, as a site's Slurm may hide them.
type Job struct {
	ID     string `json:"id"`
	Name   string `json:"name,omitempty"`
	User   string `json:"user,omitempty"`
	Queue  string `json:"queue"`
	State  string `json:"state"`
	Reason string `json:"reason,omitempty"`
	CPUs   int    `json:"cpus"`
	// Since is when it started, or if it waits when it was submitted.
	Since time.Time `json:"since,omitzero"`

	uid int
}

func jobOf(listed *slurm.Listed) Job {
	job := Job{ID: listed.ID, Name: listed.Name, User: listed.User, Queue: listed.Queue, State: listed.State, Reason: listed.Reason, CPUs: listed.CPUs, Since: listed.Start, uid: listed.UID}
	if waits(listed) {
		job.Since = listed.Submitted
	}
	return job
}

func (v viewer) jobs(all []Job) []Job {
	shown := append([]Job{}, all...)
	for i := range shown {
		if !v.sees(shown[i].uid) {
			shown[i].Name, shown[i].User = "", ""
		}
	}
	return shown
}

func jobsOn(v *batch.View, node string) (jobs []Job) {
	for i := range v.Jobs {
		job := &v.Jobs[i]
		on := job.Nodes == node
		if strings.ContainsAny(job.Nodes, "[,") {
			set, _ := nodeset.Parse(job.Nodes) // Slurm's lists are node sets
			on = set.Contains(node)
		}
		if on {
			jobs = append(jobs, jobOf(job))
		}
	}
	return jobs
}

func batchOf(v *batch.View) Batch {
	b, uses := Batch{Word: wordOf(v), Queues: make([]Queue, len(v.Queues))}, map[string]*Use{}
	for i, queue := range v.Queues {
		b.Queues[i].Queue, uses[queue.Name] = queue, &b.Queues[i].Use
	}
	for i := range v.Nodes {
		b.addNode(&v.Nodes[i])
		for _, queue := range v.Nodes[i].Queues {
			if use := uses[queue]; use != nil {
				use.addNode(&v.Nodes[i])
			}
		}
	}
	var running, waiting []*slurm.Listed
	for i := range v.Jobs {
		job := &v.Jobs[i]
		b.addJob(job)
		for queue := range strings.SplitSeq(job.Queue, ",") { // one that waits may do so in several
			if use := uses[queue]; use != nil {
				use.addJob(job)
			}
		}
		if waits(job) {
			waiting = append(waiting, job)
		} else {
			running = append(running, job)
		}
	}
	slices.SortFunc(running, func(a, b *slurm.Listed) int { return cmp.Or(b.CPUs-a.CPUs, strings.Compare(a.ID, b.ID)) })
	slices.SortFunc(waiting, func(a, b *slurm.Listed) int {
		return cmp.Or(a.Submitted.Compare(b.Submitted), strings.Compare(a.ID, b.ID))
	})
	for _, job := range slices.Concat(running[:min(len(running), mostJobs)], waiting[:min(len(waiting), mostJobs)]) {
		b.Jobs = append(b.Jobs, jobOf(job))
	}
	return b
}
