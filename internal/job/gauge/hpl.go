package gauge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/address"
	"github.com/huddle-hpc/huddle/internal/cores"
	"github.com/huddle-hpc/huddle/internal/job/mpi"
	"github.com/huddle-hpc/huddle/internal/job/place"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/gauge"
	"github.com/huddle-hpc/huddle/internal/tree"
	"github.com/huddle-hpc/huddle/nodeset"
)

// Linpack is the outcome of HPL.
type Linpack struct {
	Problem
	gauge.Linpack
}

func (r *Run) allWell() bool {
	return !slices.ContainsFunc(r.Nodes, func(n Node) bool { return n.State != cluster.OK })
}

func (r *Run) measureHPL(ctx context.Context, c *cluster.Cluster, o Options) error {
	shares := r.survey(ctx, c, o)
	var parts map[string]int
	var err error
	if r.allWell() {
		parts, err = place.CountParts(ctx, c, cores.Core)
	}
	if err != nil || !r.allWell() {
		r.find("hpcc was not started: %v", r.account(cmp.Or(err, errors.New("it needs every node"))))
		return nil
	}
	seats := make([]seat, len(r.Nodes))
	for i, slots := range c.Slots() {
		seats[i] = seat{cmp.Or(slots, max(1, parts[r.Nodes[i].Name]/shares[i].sharers)), shares[i].memory}
	}
	problem, counts, err := size(seats, o)
	if err != nil {
		return err
	}
	r.Setting = problem.String()
	o.Progress("running hpcc: " + r.Setting)
	job := hpccJob(c, o, counts)
	solved, err := r.solve(ctx, c, job, problem)
	if err != nil {
		r.find("hpcc failed: %v", r.account(err))
		return nil
	}
	r.Linpack = &Linpack{problem, solved}
	verdict := Unjudged
	if !solved.Passed {
		verdict = Suspect
		r.find("the residual check failed (%s): some node computes wrongly", solved.Residual)
	}
	for i, count := range counts {
		if count > 0 {
			r.Nodes[i].Verdict, r.Nodes[i].Values = verdict, map[string]float64{"ranks": float64(count)}
		}
	}
	return nil
}

// account records the nodes that an error says were lost, and adds what advice there is.
func (r *Run) account(err error) error {
	const unknown, missing = 3, 127
	ends := map[string]cluster.Result{}
	var nodes *cluster.Error
	var job *mpi.Failure
	switch {
	case errors.As(err, &nodes):
		for _, result := range nodes.Results {
			ends[result.Node] = result
		}
	case errors.As(err, &job) && job.Code == missing:
		return fmt.Errorf("%w; install the package hpcc there", err)
	case errors.As(err, &job) && job.Code == unknown && job.Rank < 0:
		lost, _ := nodeset.Parse(job.Nodes) // it was folded here
		for name := range lost.All() {
			ends[name] = cluster.Result{State: cluster.Lost, Err: errors.New("it dropped out of the job")}
		}
	}
	for i := range r.Nodes {
		if result, ended := ends[r.Nodes[i].Name]; ended {
			r.Nodes[i].ended(result)
		}
	}
	return err
}

// hpccJob gives the first rank a program of its own, since it alone needs a folder.
func hpccJob(c *cluster.Cluster, o Options, counts []int) mpi.Job {
	program := mpi.Program{Args: []string{"hpcc"}, Env: []string{"OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1"}}
	if network := c.Network(); network != "" && network != address.Loopback {
		program.Env = append(program.Env, "OMPI_MCA_btl_tcp_if_include="+network)
	}
	job := mpi.Job{Programs: []mpi.Program{program, program}, Environment: o.Environment, Binding: cores.Policy{Map: cores.Core}}
	for i, name := range c.Nodes() {
		for range counts[i] {
			job.Ranks = append(job.Ranks, mpi.Rank{Node: name, Program: min(len(job.Ranks), 1)})
		}
	}
	return job
}

// solve runs the job while a stream to the first node keeps its folder in being.
func (r *Run) solve(ctx context.Context, c *cluster.Cluster, job mpi.Job, problem Problem) (solved gauge.Linpack, err error) {
	var complaints firstWords
	job.Output = func(int) (stdout, stderr io.Writer) { return nil, &complaints }
	// The folder must outlast the ranks, even if ctx ends them.
	results, failed := c.DoOn(context.WithoutCancel(ctx), []string{r.Nodes[0].Name}, cluster.Work{
		Service: gauge.Name,
		On: func(_ context.Context, _ int, contact tree.Contact, _ *cluster.Result) service.Outcome {
			reply, outcome := gauge.Ask(ctx, contact.Stream, gauge.Request{Action: gauge.Prepare, Input: problem.input()})
			if outcome.Err != nil {
				return outcome
			}
			job.Programs[0].Folder = reply.Folder
			if err = mpi.Run(ctx, c, job); err == nil {
				reply, outcome = gauge.Ask(ctx, contact.Stream, gauge.Request{Action: gauge.Collect})
				solved, solved.Residual = reply.Linpack, clip(reply.Linpack.Residual)
			}
			return outcome
		},
	})
	r.Nodes[0].ended(resultAt(results, 0, failed))
	if err = cmp.Or(err, failed); err == nil && !plausible(solved.Flops) {
		err = errImplausible
	}
	if err != nil && len(complaints.text) > 0 {
		r.note("hpcc said: %s", strings.Join(strings.Fields(string(complaints.text)), " "))
	}
	return solved, err
}

// firstWords keeps the beginning of what ranks write.
type firstWords struct {
	mu   sync.Mutex
	text []byte
}

func (w *firstWords) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.text = append(w.text, p[:min(len(p), 1000-len(w.text))]...)
	return len(p), nil
}
