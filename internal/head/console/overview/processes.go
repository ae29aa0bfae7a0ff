package overview

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/job/ps"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service/proc"
)

const (
	// However many look, a node is asked once in listEvery, and only so many nodes at once.
	listEvery, nodesAtOnce = 4 * time.Second, 8
	recently               = 30 * time.Second
	listPatience           = 8 * time.Second
	// Only the busiest and the largest of the rest are kept, with the start of their texts.
	mostBusy, mostLarge         = 200, 100
	longestName, longestCommand = 64, 1024
)

// Processes are a node's busiest, and then its largest.
type Processes struct {
	Time time.Time `json:"time"`
	// Total counts those that are left out too.
	Total int `json:"total"`
	// Recent says that CPU is since a listing of a few seconds before, and not over each process's life.
	Recent    bool      `json:"recent"`
	Processes []Process `json:"processes"`
}

// A Process has a Command only for its owner and for admins, since that may hold a secret.
type Process struct {
	PID     int    `json:"pid"`
	User    string `json:"user"`
	Name    string `json:"name"`
	State   string `json:"state"`
	Threads int    `json:"threads"`
	// CPU is a percentage of one core, Resident is in bytes, and Age in seconds.
	CPU      float64 `json:"cpu"`
	Resident uint64  `json:"resident"`
	Age      float64 `json:"age"`
	Command  string  `json:"command,omitempty"`

	uid int
}

type table struct {
	shown Processes
	// times is what the next listing is compared with.
	times proc.Listing
}

type tables = shared[string, table]

func (s *service) processes(r *http.Request) (Processes, error) {
	node, viewer := r.PathValue("name"), viewerOf(r)
	if s.Served().Node(node) == nil {
		return Processes{}, noNode(node)
	}
	t, err := s.tables.get(api.Who(r).Name, node, func(last table) (table, error) {
		if time.Since(last.shown.Time) > recently {
			return s.list(node, proc.Listing{})
		}
		return s.list(node, last.times)
	})
	t.shown.Processes = slices.Clone(t.shown.Processes)
	for i, p := range t.shown.Processes {
		if !viewer.sees(p.uid) {
			t.shown.Processes[i].Command = ""
		}
	}
	return t.shown, err
}

func (s *service) list(node string, before proc.Listing) (table, error) {
	ctx, cancel := context.WithTimeoutCause(context.Background(), listPatience, errors.New("it does not answer"))
	defer cancel()
	var listing proc.Listing
	var failure error
	err := s.Call(ctx, node, proc.ListName, func(stream *link.Stream) {
		found, outcome := proc.List(ctx, stream, proc.Query{})
		listing, failure = found, outcome.Err
	})
	if err = cmp.Or(err, failure); err != nil {
		return table{}, api.Errorf(http.StatusServiceUnavailable, "the processes of %s cannot be listed: %.300s", node, err)
	}
	rows := ps.Rows(node, 0, listing, before)
	slices.SortFunc(rows, func(a, b ps.Row) int {
		return cmp.Or(cmp.Compare(b.CPU, a.CPU), cmp.Compare(b.Resident, a.Resident), a.PID-b.PID)
	})
	slices.SortStableFunc(rows[min(len(rows), mostBusy):], func(a, b ps.Row) int { return cmp.Compare(b.Resident, a.Resident) })
	shown := Processes{time.Now(), len(rows), before.Uptime > 0 && before.Space == listing.Space, []Process{}}
	for _, row := range rows[:min(len(rows), mostBusy+mostLarge)] {
		shown.Processes = append(shown.Processes, Process{row.PID, cut(row.User, longestName), cut(row.Name, longestName), cut(row.State, longestName),
			row.Threads, rounded(row.CPU), row.Resident, rounded(row.Age), cut(string(row.Command), longestCommand), int(row.UID)})
	}
	for i, p := range listing.Processes {
		listing.Processes[i] = proc.Process{PID: p.PID, Start: p.Start, CPUTicks: p.CPUTicks}
	}
	return table{shown, listing}, nil
}

func cut(text string, most int) string {
	if len(text) > most {
		return text[:most] + "…"
	}
	return text
}
