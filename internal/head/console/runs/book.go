package runs

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/console/desk"
	"github.com/huddle-hpc/huddle/internal/head/console/projects"
	"github.com/huddle-hpc/huddle/internal/job/mpi"
)

const mostAtOnce, mostRemembered = 4, 16

// Work is what is done with a run's nodes.
type Work interface {
	// Do runs the job, calls Begun once it does, and returns as mpi.Run would.
	Do(context.Context, *Run, *cluster.Cluster, mpi.Job) error
	// View is what a caller is shown.
	View(Status) any
}

// A Book has a user's runs of one kind. Its requests name the project in the pattern.
type Book[W Work] struct {
	desk    *desk.Desk
	kind    string
	minutes int

	mu      sync.Mutex
	entries []entry[W] // oldest first
}

type entry[W Work] struct {
	*Run
	work W
}

// NewBook takes what its runs are called, and their usual time limit.
func NewBook[W Work](d *desk.Desk, kind string, minutes int) *Book[W] {
	return &Book[W]{desk: d, kind: kind, minutes: minutes}
}

// Routes show and stop a run.
func (b *Book[W]) Routes(path string) []api.Route {
	return []api.Route{
		{Pattern: "GET " + path, Role: api.Member, Handler: api.Get(b.View)},
		{Pattern: "DELETE " + path, Role: api.Member, Handler: api.Get(b.stop)},
	}
}

// Start returns before the run has its nodes.
func (b *Book[W]) Start(r *http.Request, in Request, work W) (any, error) {
	project, err := projects.Find(b.desk, r.PathValue("project"))
	if err != nil {
		return nil, err
	}
	run, err := prepare(r.Context(), b.desk.Settings(), project, b.kind, in, b.minutes)
	if err != nil {
		return nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	var busy []string
	for _, e := range b.entries {
		if !e.over() {
			busy = append(busy, e.project.Name)
		}
	}
	if slices.Contains(busy, project.Name) {
		return nil, api.Errorf(http.StatusConflict, "%s has a %s already: stop that first", project.Name, b.kind)
	} else if len(busy) >= mostAtOnce {
		return nil, api.Errorf(http.StatusTooManyRequests, "you have a %s in each of %q, and %d is the most: stop one first", b.kind, busy, mostAtOnce)
	}
	b.entries = slices.DeleteFunc(b.entries, func(e entry[W]) bool { return e.project.Name == project.Name })
	if len(b.entries) >= mostRemembered {
		oldest := slices.IndexFunc(b.entries, entry[W].over)
		b.entries = slices.Delete(b.entries, oldest, oldest+1)
	}
	b.entries = append(b.entries, entry[W]{run, work})
	ctx, cancel := context.WithCancelCause(b.desk.Life)
	run.cancel = cancel
	b.desk.Go(func() { run.end(ctx, run.carryOut(ctx, work)) })
	return work.View(run.look(0)), nil
}

func (b *Book[W]) find(r *http.Request) (entry[W], error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	at := slices.IndexFunc(b.entries, func(e entry[W]) bool { return e.project.Name == r.PathValue("project") })
	if at < 0 {
		return entry[W]{}, api.Errorf(http.StatusNotFound, "%.80q has no %s", r.PathValue("project"), b.kind)
	}
	return b.entries[at], nil
}

// Running returns the work of a run whose ranks have begun, and not ended.
func (b *Book[W]) Running(r *http.Request) (W, error) {
	e, err := b.find(r)
	if err == nil {
		if state := e.state(); state != Running {
			err = api.Errorf(http.StatusConflict, "the %s is not running: its state is %q", b.kind, state)
		}
	}
	return e.work, err
}

// View shows a run with the lines of output that follow ?after=.
func (b *Book[W]) View(r *http.Request) (any, error) {
	after, err := strconv.ParseUint("0"+r.URL.Query().Get("after"), 10, 63)
	if err != nil {
		return nil, api.Errorf(http.StatusBadRequest, "after must be a count of lines: %w", errors.Unwrap(err))
	}
	e, err := b.find(r)
	if err != nil {
		return map[string]State{"state": None}, nil //nolint:nilerr // pages ask before there is any
	}
	return e.work.View(e.look(int(after))), nil
}

func (b *Book[W]) stop(r *http.Request) (any, error) {
	e, err := b.find(r)
	if err != nil {
		return nil, err
	}
	e.cancel(errStopped)
	select {
	case <-e.ended:
		return b.View(r)
	case <-r.Context().Done():
		return nil, context.Cause(r.Context())
	}
}
