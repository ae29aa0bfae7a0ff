package overview

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/history"
	"github.com/huddle-hpc/huddle/internal/head/monitor"
)

// History has the series that have a value between two times.
type History struct {
	From   time.Time        `json:"from"`
	To     time.Time        `json:"to"`
	Series []history.Series `json:"series"`
}

func (s *service) history(q question) (any, error) {
	names, err := q.gauges()
	if err != nil {
		return nil, err
	}
	span, err := monitor.ParseSince(cmp.Or(q.Get("since"), "1h"))
	if err != nil {
		return nil, api.Errorf(http.StatusBadRequest, "since: %w", err)
	}
	points, err := strconv.Atoi(cmp.Or(q.Get("points"), "400"))
	if err != nil || points < 2 || points > history.MostPoints {
		return nil, api.Errorf(http.StatusBadRequest, "points is a number from 2 to %d", history.MostPoints)
	}
	node, now := q.Get("node"), time.Now()
	series, err := s.Monitor.History(history.Query{Node: node, Names: names, From: now.Add(-span), To: now, Points: points})
	if err == nil && series == nil && node != history.Cluster && s.Served().Node(node) == nil { // one that is gone keeps its history
		return nil, noNode(node)
	}
	return History{now.Add(-span), now, listed(series)}, err
}
