// Package overview is the part of the console's API that shows how the cluster stands.
//
// It only reads. Each answer is made and compressed once for all who ask the same, so more
// viewers put no more load on the monitor, the nodes or Slurm. Each says when it was true.
package overview

import (
	"net/http"
	"slices"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/alarm"
	"github.com/huddle-hpc/huddle/internal/head/alarm/quiet"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
)

type service struct {
	*api.Head
	surveys      shared[api.None, *survey]
	live, charts answers
	tables       tables
}

// Routes returns the overview's.
func Routes(h *api.Head) []api.Route {
	s := &service{
		Head:    h,
		surveys: shared[api.None, *survey]{fresh: time.Second, usable: 2 * time.Second, mostEach: 1, turns: make(chan struct{}, 1)},
		live:    answers{fresh: time.Second, usable: 3 * time.Second, mostEach: 32, turns: make(chan struct{}, 4)},
		charts:  answers{fresh: 5 * time.Second, usable: 10 * time.Second, mostEach: 32, turns: make(chan struct{}, 2)},
		tables:  tables{fresh: listEvery, usable: 2 * listEvery, mostEach: 64, turns: make(chan struct{}, nodesAtOnce)},
	}
	return []api.Route{
		{Pattern: "GET /api/overview", Role: api.Guest, Handler: answer(&s.live, viewerOf, s.overview)},
		{Pattern: "GET /api/nodes", Role: api.Guest, Handler: answer(&s.live, anybody, s.nodes, "set", "gauges")},
		{Pattern: "GET /api/nodes/{name}", Role: api.Guest, Handler: answer(&s.live, viewerOf, s.node)},
		{Pattern: "GET /api/nodes/{name}/processes", Role: api.Member, Handler: api.Get(s.processes)},
		{Pattern: "GET /api/history", Role: api.Guest, Handler: answer(&s.charts, anybody, s.history, "node", "gauges", "since", "points")},
		{Pattern: "GET /api/alarms", Role: api.Guest, Handler: api.Get(s.alarms)},
	}
}

// Overview is the cluster at a glance.
type Overview struct {
	Time    time.Time `json:"time"`
	Cluster string    `json:"cluster"`
	// Monitored is false while the monitor is switched off.
	Monitored bool          `json:"monitored"`
	Nodes     int           `json:"nodes"`
	States    map[State]int `json:"states"`
	Gauges    []Total       `json:"gauges"`
	Slurm     Batch         `json:"slurm"`
	Alarms    []alarm.Alarm `json:"alarms"`
	// AlarmsError says why there may be alarms that are not listed.
	AlarmsError string `json:"alarms_error,omitempty"`
}

func (s *service) overview(q question) (any, error) {
	now, err := s.survey()
	if err != nil {
		return nil, err
	}
	o := Overview{Time: now.time, Cluster: now.cluster.Name, Monitored: now.monitored, Nodes: len(now.nodes), States: now.states,
		Gauges: now.totals, Slurm: now.batch, Alarms: listed(now.alarms), AlarmsError: now.alarmsError}
	o.Slurm.Jobs = q.viewer.jobs(o.Slurm.Jobs)
	return o, nil
}

// Alarms has the oldest first. Only admins are told of Failures, which name the site's hooks.
type Alarms struct {
	Alarms   []alarm.Alarm   `json:"alarms"`
	Silences []quiet.Silence `json:"silences"`
	Failures []alarm.Failure `json:"failures"`
}

// alarms is not shared, so that a silence shows as soon as it is made.
func (s *service) alarms(r *http.Request) (Alarms, error) {
	all := r.URL.Query().Get("all")
	if !slices.Contains([]string{"", "true", "false"}, all) {
		return Alarms{}, api.Errorf(http.StatusBadRequest, "all is true or false")
	}
	report, err := s.Alarms.Report(all == "true")
	if api.Who(r).Role != api.Admin {
		report.Failures = nil
	}
	return Alarms{listed(report.Alarms), listed(report.Silences), listed(report.Failures)}, err
}

// listed keeps a list from being null in JSON.
func listed[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}
