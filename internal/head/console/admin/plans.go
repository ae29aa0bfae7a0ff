package admin

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/applied"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/preview"
	"github.com/huddle-hpc/huddle/nodeset"
)

const (
	mostPlans = 32
	planLife  = 15 * time.Minute
)

// A Plan shows what confirming it would do.
type Plan struct {
	ID    string `json:"plan"`
	Title string `json:"title"`
	// Nodes are those that it acts on, folded.
	Nodes string `json:"nodes,omitempty"`
	Count int    `json:"count,omitempty"`
	// Destroys says that it ends work or takes something away.
	Destroys bool `json:"destroys"`
	// Diffs are of the cluster's files, and Effects are what apply would print.
	Diffs   []Diff           `json:"diffs"`
	Effects *preview.Preview `json:"effects,omitempty"`
	Notes   []string         `json:"notes"`

	by, kind string
	// stamp is the store's, from before the plan was made.
	stamp time.Time
	nodes nodeset.Set
	// grounds each refuse if what was shown is no longer so.
	grounds []func(context.Context) error
	// commit, if set, comes before the answer, and may still refuse. work then goes on alone.
	commit      func(context.Context) error
	work        func(context.Context, *progress) error
	cancellable bool
}

// plans are those that wait, the oldest first.
type plans struct {
	mu      sync.Mutex
	waiting []*Plan
}

// planned makes a route that only answers with a plan.
func planned[In any](a *admin, propose func(context.Context, In) (*Plan, error)) api.Handler {
	return unlogged(api.JSON(func(r *http.Request, in In) (*Plan, error) {
		stamp := a.store.Stamp()
		p, err := propose(r.Context(), in)
		if err != nil {
			return nil, err
		}
		id, by := rand.Text(), api.Who(r).Name
		p.ID, p.by, p.stamp = id, by, stamp
		time.AfterFunc(planLife, func() { a.plans.take(id, by) })
		p.Nodes, p.Count, p.Diffs, p.Notes = p.nodes.String(), p.nodes.Len(), list(p.Diffs), list(p.Notes)
		a.plans.mu.Lock()
		defer a.plans.mu.Unlock()
		a.plans.waiting = append(slices.Delete(a.plans.waiting, 0, max(0, len(a.plans.waiting)+1-mostPlans)), p)
		return p, nil
	}))
}

// unlogged keeps a request that changes nothing out of the log of actions, with its errors, which may quote the file.
func unlogged(next api.Handler) api.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		api.Note(r, "")
		return next(w, r)
	}
}

// take hands a plan out once, so that a second click reboots nothing again.
func (s *plans) take(id, by string) *Plan {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := slices.IndexFunc(s.waiting, func(p *Plan) bool { return p.ID == id && p.by == by })
	if at < 0 {
		return nil
	}
	p := s.waiting[at]
	s.waiting = slices.Delete(s.waiting, at, at+1)
	return p
}

func (a *admin) confirm(r *http.Request) (Task, error) {
	p := a.plans.take(r.PathValue("id"), api.Who(r).Name)
	if p == nil {
		api.Note(r, "Confirm a plan")
		return Task{}, api.Errorf(http.StatusNotFound, "that plan has expired, or was confirmed already; review the change again")
	}
	api.Note(r, "%s", p.Title)
	t, err := a.tasks.start(p, func() error {
		if !p.stamp.Equal(a.store.Stamp()) {
			return applied.ErrOvertaken
		}
		for _, check := range p.grounds {
			if err := check(r.Context()); err != nil {
				return err
			}
		}
		if p.commit == nil {
			return nil
		}
		return p.commit(r.Context())
	})
	if errors.Is(err, applied.ErrOvertaken) {
		err = api.Errorf(http.StatusConflict, "nothing was done, since the configuration has changed meanwhile; review the change again")
	} else if errors.Is(err, applied.ErrSaved) {
		err = api.Errorf(http.StatusConflict, "nothing was done, since %w; review the change again", err)
	}
	return t, err
}
