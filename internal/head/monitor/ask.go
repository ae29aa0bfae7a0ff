package monitor

import (
	"cmp"
	"context"
	"errors"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/control"
	"github.com/huddle-hpc/huddle/internal/head/history"
	"github.com/huddle-hpc/huddle/internal/head/paths"
)

const (
	latestCall  = "metrics"
	historyCall = "metrics-history"
)

// A Standing is a node's latest snapshot, or else why it has none.
type Standing struct {
	Node string `json:"node"`
	*Snapshot
	Error string `json:"error,omitempty"`
}

// Standing says how a node stands now.
func (m *Monitor) Standing(node string) Standing {
	var snapshot *Snapshot
	why := ErrOff
	if r := m.current(); r != nil {
		snapshot, why = r.latest(node)
	}
	if snapshot != nil {
		return Standing{Node: node, Snapshot: snapshot}
	}
	return Standing{Node: node, Error: cmp.Or(why, errors.New("it has sent no recent sample")).Error()}
}

// Handle adds the calls behind AskLatest and AskHistory.
func (m *Monitor) Handle(calls control.Calls) {
	control.Handle(calls, latestCall, func(_ context.Context, nodes []string, reply func(Standing) error) error {
		if m.Served().Head.Off[config.Monitor] {
			return ErrOff
		}
		for _, node := range nodes {
			if err := reply(m.Standing(node)); err != nil {
				return err
			}
		}
		return nil
	})
	control.Handle(calls, historyCall, func(_ context.Context, queries []history.Query, reply func([]history.Series) error) error {
		for _, q := range queries {
			series, err := m.History(q)
			if err == nil {
				err = reply(series)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// AskLatest passes on a running serve's word for each node.
func AskLatest(ctx context.Context, p paths.Paths, nodes []string, take func(Standing) error) error {
	return control.Call(ctx, p, latestCall, nodes, take)
}

// AskHistory passes on a running serve's answer to each query.
func AskHistory(ctx context.Context, p paths.Paths, queries []history.Query, take func([]history.Series) error) error {
	return control.Call(ctx, p, historyCall, queries, take)
}
