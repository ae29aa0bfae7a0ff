package jobs

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/slurm"
)

const (
	usualLimit = 200
	// staleAfter is more than the age of any view while Slurm answers as it should.
	staleAfter = 15 * time.Second
)

// A Job is one as its owner sees it.
type Job struct {
	slurm.Detailed
	// Live says that it waits or runs.
	Live bool `json:"live"`
	// Why says in plain words why it waits, or how it ended.
	Why string `json:"why,omitempty"`
	// ExitCode is given only if the script came to an end of its own.
	ExitCode *int `json:"exit_code,omitempty"`
	Signal   int  `json:"signal,omitempty"`
}

// A Listing is some jobs, and how far they can be trusted.
type Listing struct {
	// Slurm is "up", "absent", or "down" with the Trouble. AsOf is when it last answered, Age seconds ago.
	Slurm   string    `json:"slurm"`
	Trouble string    `json:"trouble,omitempty"`
	AsOf    time.Time `json:"as_of,omitzero"`
	Age     int       `json:"age"`
	// NoHistory says why older jobs are missing.
	NoHistory string        `json:"no_history,omitempty"`
	Queues    []slurm.Queue `json:"queues"`
	Jobs      []Job         `json:"jobs"`
	// More is how many the limit has left out.
	More int `json:"more"`
}

func (l *ledger) list(r *http.Request) (Listing, error) {
	l.look(r.Context())
	if r.URL.Query().Has("fresh") {
		l.catchUp(r.Context())
	}
	return l.listing(r, func(*entry) bool { return true })
}

// one answers with the job, or with all the tasks of an array.
func (l *ledger) one(r *http.Request) (Listing, error) {
	id := r.PathValue("id")
	if !slurm.ValidID(id) {
		return Listing{}, noJob(id)
	}
	matches := func(e *entry) bool { return strings.HasPrefix(e.ID, id) && (e.ID == id || slurm.Family(e.ID) == id) }
	l.look(r.Context())
	found, err := l.listing(r, matches)
	if err == nil && (len(found.Jobs) == 0 || r.URL.Query().Has("fresh")) {
		l.catchUp(r.Context())
		found, err = l.listing(r, matches)
	}
	if err == nil && len(found.Jobs) == 0 && found.Slurm == "up" {
		return found, noJob(id)
	}
	return found, err
}

func (l *ledger) listing(r *http.Request, matches func(*entry) bool) (Listing, error) {
	limit, err := strconv.Atoi(cmp.Or(r.URL.Query().Get("limit"), strconv.Itoa(usualLimit)))
	if err != nil || limit < 0 {
		return Listing{}, api.Errorf(http.StatusBadRequest, "limit must be a whole number")
	}
	user := api.Who(r).UID
	if user == 0 {
		return Listing{}, api.Errorf(http.StatusForbidden, "your account works as no system user, so it has no jobs; an admin can give it one")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	out := Listing{Slurm: "up", AsOf: l.view.Time, Queues: append([]slurm.Queue{}, l.view.Queues...), Jobs: []Job{}}
	if l.view.Err != nil {
		out.Slurm, out.Trouble = "down", l.view.Err.Error()
	} else if time.Since(out.AsOf) > staleAfter {
		out.Slurm, out.Trouble = "down", "the controller of Slurm is slow to answer"
	}
	if errors.Is(l.view.Err, slurm.ErrAbsent) {
		out.Slurm = "absent"
		return out, nil
	}
	if !out.AsOf.IsZero() {
		out.Age = int(time.Since(out.AsOf).Seconds())
	}
	if l.history.err != nil {
		out.NoHistory = l.history.err.Error()
	}
	for _, e := range l.sorted(user) {
		if !matches(e) {
			continue
		}
		if len(out.Jobs) < limit {
			out.Jobs = append(out.Jobs, describe(e.Detailed, l.isLive(e)))
		} else {
			out.More++
		}
	}
	return out, nil
}
