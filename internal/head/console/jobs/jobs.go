// Package jobs is a member's own batch jobs, wherever they were submitted. It has two halves.
//
// In serve, Routes say what state each job is in, from the shared view of Slurm and one shared
// history. They touch no member's file.
//
// In a desk, DeskRoutes submit, cancel and read output. A desk keeps a record of each job that
// it submitted, and runs a Slurm command only for a change, or once to find another job's files.
package jobs

import (
	"net/http"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/console/desk"
)

// Routes run in serve.
func Routes(h *api.Head) []api.Route {
	l := newLedger(h.Slurm)
	return []api.Route{
		{Pattern: "GET /api/jobs/mine", Role: api.Member, Handler: api.Get(l.list)},
		{Pattern: "GET /api/jobs/{id}", Role: api.Member, Handler: api.Get(l.one)},
	}
}

// DeskRoutes run under the member's uid.
func DeskRoutes(d *desk.Desk) []api.Route {
	c := &clerk{Desk: d, asked: map[string]asked{}}
	return []api.Route{
		{Pattern: "GET /api/my/applications", Role: api.Member, Handler: api.Get(func(*http.Request) ([]config.Application, error) {
			return append([]config.Application{}, d.Settings().Applications...), nil
		})},
		{Pattern: "POST /api/my/jobs", Role: api.Member, Handler: api.JSON(c.submit)},
		{Pattern: "GET /api/my/jobs", Role: api.Member, Handler: api.Get(c.list)},
		{Pattern: "GET /api/my/jobs/{id}", Role: api.Member, Handler: api.Get(c.one)},
		{Pattern: "GET /api/my/jobs/{id}/output", Role: api.Member, Handler: api.Get(c.output)},
		{Pattern: "POST /api/my/jobs/{id}/cancel", Role: api.Member, Handler: api.Get(c.cancel)},
	}
}

// noJob is the same for another's job as for none.
func noJob(id string) error { return api.Errorf(http.StatusNotFound, "you have no job %.40q", id) }
