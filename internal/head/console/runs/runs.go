// Package runs tries a project on a few ranks. Where there is Slurm they run in an allocation,
// which is given back however the run ends; elsewhere on a virtual node of this machine.
// A run has a time limit, outlasts the request that began it, and ends with the desk.
// Each project has one run at a time, and its last is remembered with the end of its output.
package runs

import (
	"context"
	"net/http"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/console/desk"
	"github.com/huddle-hpc/huddle/internal/job/mpi"
)

const usualMinutes = 10

type testRun struct{}

func (testRun) Do(ctx context.Context, run *Run, c *cluster.Cluster, job mpi.Job) error {
	job.Started = func([]mpi.Process) { run.Begun() }
	return mpi.Run(ctx, c, job)
}

func (testRun) View(status Status) any { return status }

// Routes are those of test runs.
func Routes(d *desk.Desk) []api.Route {
	book := NewBook[testRun](d, "test run", usualMinutes)
	return append(book.Routes("/api/my/runs/{project}"), api.Route{Pattern: "POST /api/my/runs/{project}", Role: api.Member,
		Handler: api.JSON(func(r *http.Request, in Request) (any, error) { return book.Start(r, in, testRun{}) })})
}
