// Package stacks finds running parallel jobs, whoever launched them, and merges their
// ranks' call stacks into one tree.
//
// Find lists the jobs, Trace takes the stacks of one, and Fold and Merge make the tree,
// from those stacks or from a debugger's. A node that fails takes nothing from the
// others. All text in the results came from the nodes: print it with care.
package stacks

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/job/ps"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/proc"
	"github.com/huddle-hpc/huddle/internal/service/stacks"
	"github.com/huddle-hpc/huddle/internal/tree"
	"github.com/huddle-hpc/huddle/nodeset"
)

// A Rank is one process of a job.
type Rank struct {
	Rank int
	Node string
	proc.Target
	Program string
}

// ID names the process.
func (r Rank) ID() ps.ID { return ps.ID{Node: r.Node, PID: r.PID} }

// A Job is the ranks that were found of one launch.
type Job struct {
	// ID and Launcher are empty if the processes are not the ranks of one job. They are
	// then numbered from 0.
	ID, Launcher string
	// Slurm is the id of the Slurm job that it is in, if any.
	Slurm string
	User  string
	Age   float64 // seconds
	// Ranks are in order.
	Ranks []Rank
	// Missing are the ranks that the job should have too: they have ended, or are on
	// other nodes.
	Missing []int

	// silent has the nodes of ids that gave no answer, so that they are not waited for twice.
	silent map[string]cluster.State
}

// Nodes are those with a rank.
func (j Job) Nodes() nodeset.Set {
	var nodes nodeset.Builder
	for _, rank := range j.Ranks {
		nodes.Add(rank.Node)
	}
	return nodes.Set()
}

// Programs names what the ranks run.
func (j Job) Programs() (names []string) {
	for _, rank := range j.Ranks {
		if !slices.Contains(names, rank.Program) {
			names = append(names, rank.Program)
		}
	}
	return names
}

// A sighting is a process, and the node that reported it.
type sighting struct {
	node string
	stacks.Process
}

// Find returns the jobs that fit the choice, the oldest first. The error is a
// *cluster.Error if some nodes gave no answer, and then the jobs are those of the others.
// If no job runs a program that was named, the processes of that name make one.
func Find(ctx context.Context, c *cluster.Cluster, choice Choice, fanout int) ([]Job, error) {
	nodes, pids := c.Nodes(), map[string][]int{}
	named, err := ps.Named(c, choice.IDs)
	if err != nil {
		return nil, err
	}
	if len(named) > 0 {
		nodes = nil
	}
	for _, node := range named {
		nodes = append(nodes, node.Node)
		for _, row := range node.Rows {
			pids[node.Node] = append(pids[node.Node], row.PID)
		}
	}
	answers := make([]stacks.Found, len(nodes))
	results, err := c.DoOn(ctx, nodes, cluster.Work{
		Service: stacks.Name, Fanout: fanout,
		On: func(ctx context.Context, i int, contact tree.Contact, _ *cluster.Result) (outcome service.Outcome) {
			answers[i], outcome = stacks.Find(ctx, contact.Stream, stacks.Search{Program: choice.Name, PIDs: pids[nodes[i]]})
			return outcome
		},
	})
	if len(named) > 0 {
		job := jobOfIDs(choice.IDs, nodes, answers)
		job.silent = map[string]cluster.State{}
		for _, result := range results {
			if result.State != cluster.OK {
				job.silent[result.Node] = result.State
			}
		}
		return []Job{job}, err
	}
	return choice.jobs(sightings(nodes, answers)), err
}

// sightings has each process once, though several nodes may be one machine.
func sightings(nodes []string, answers []stacks.Found) (all []sighting) {
	type process struct {
		space string
		pid   int
	}
	places := map[process]int{}
	for i, answer := range answers {
		for _, p := range answer.Processes {
			key := process{answer.Space, p.PID}
			if place, seen := places[key]; !seen {
				places[key], all = len(all), append(all, sighting{nodes[i], p})
			} else if p.Node == nodes[i] {
				all[place].node = nodes[i]
			}
		}
	}
	return all
}

func (c Choice) jobs(all []sighting) (jobs []Job) {
	launches := map[launch][]sighting{}
	var namesakes []sighting
	for _, s := range all {
		if s.Main {
			launches[s.launch()] = append(launches[s.launch()], s)
		} else {
			namesakes = append(namesakes, s)
		}
	}
	for _, ranks := range launches {
		if slices.ContainsFunc(ranks, c.fits) {
			job := jobOf(ranks)
			if job.Launcher != "" {
				job.Missing = missing(ranks)
			}
			jobs = append(jobs, job)
		}
	}
	if len(jobs) == 0 && len(namesakes) > 0 {
		return []Job{jobOf(namesakes)}
	}
	slices.SortFunc(jobs, func(a, b Job) int { return cmp.Or(cmp.Compare(b.Age, a.Age), cmp.Compare(a.ID, b.ID)) })
	return jobs
}

type launch struct{ launcher, job string }

func (s sighting) launch() launch { return launch{s.Launcher, s.Job} }

func (c Choice) fits(s sighting) bool {
	return c.Name == "" || slices.Contains([]string{s.Job, s.Program, s.Slurm}, c.Name) ||
		strings.HasPrefix(s.Slurm, c.Name+".") || slices.Contains(s.Aliases, c.Name)
}

// jobOf keeps the processes' own ranks if they are of one launch and all differ.
func jobOf(processes []sighting) Job {
	first, taken := processes[0], map[int]bool{}
	job := Job{ID: first.Job, Launcher: first.Launcher, User: first.User}
	job.Slurm, _, _ = strings.Cut(first.Slurm, ".")
	for _, s := range processes {
		if s.launch() != first.launch() || taken[s.Rank] {
			job.ID, job.Launcher = "", ""
		}
		taken[s.Rank], job.Age = true, max(job.Age, s.Age)
	}
	for i, s := range processes {
		if job.Launcher != "" {
			i = s.Rank
		}
		job.Ranks = append(job.Ranks, Rank{i, s.node, s.Target, s.Program})
	}
	slices.SortFunc(job.Ranks, func(a, b Rank) int { return cmp.Compare(a.Rank, b.Rank) })
	return job
}

func missing(ranks []sighting) (absent []int) {
	size, present := 0, map[int]bool{}
	for _, s := range ranks {
		size, present[s.Rank] = max(size, s.Size, s.Rank+1), true
	}
	for rank := range size {
		if !present[rank] {
			absent = append(absent, rank)
		}
	}
	return absent
}

// jobOfIDs keeps a process that was not found, so that tracing it says why.
func jobOfIDs(ids []ps.ID, nodes []string, answers []stacks.Found) Job {
	found := map[ps.ID]stacks.Process{}
	for i, answer := range answers {
		for _, p := range answer.Processes {
			found[ps.ID{Node: nodes[i], PID: p.PID}] = p
		}
	}
	var processes []sighting
	seen := map[ps.ID]bool{}
	for _, id := range ids {
		if p := found[id]; !seen[id] {
			seen[id] = true
			p.PID, p.Program = id.PID, cmp.Or(p.Program, "?")
			processes = append(processes, sighting{id.Node, p})
		}
	}
	return jobOf(processes)
}
