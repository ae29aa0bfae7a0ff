package ps

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/proc"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// Named makes the nodes to pass to Kill from ids, each of which stands for whatever
// process has that pid. Their nodes must be in the cluster.
func Named(c *cluster.Cluster, ids []ID) (nodes []Node, err error) {
	inCluster, place, seen := map[string]bool{}, map[string]int{}, map[ID]bool{}
	for _, name := range c.Nodes() {
		inCluster[name] = true
	}
	for _, id := range ids {
		if !inCluster[id.Node] {
			return nil, fmt.Errorf("%s: that node is not among those selected", id)
		}
		if _, known := place[id.Node]; !known {
			place[id.Node], nodes = len(nodes), append(nodes, Node{Result: cluster.Result{Node: id.Node, State: cluster.OK}})
		}
		if node := &nodes[place[id.Node]]; !seen[id] {
			seen[id], node.Rows = true, append(node.Rows, Row{Node: id.Node, Process: proc.Process{PID: id.PID}})
		}
	}
	return nodes, nil
}

// A Report is what became of the signals for one node, which has Failed if any was
// refused.
type Report struct {
	cluster.Result
	Fates []Fate
}

// A Fate is what became of one signal. It was sent if State is OK, and was not if
// State is Failed or Unreachable.
type Fate struct {
	ID    ID
	State cluster.State
	Cause string
}

// Kill signals the nodes' rows. It reports on each node, with its result so far if it
// has no rows, and returns an error as Cluster.Run does. The cluster must keep its logins.
func Kill(ctx context.Context, c *cluster.Cluster, nodes []Node, signal syscall.Signal, fanout int) ([]Report, error) {
	var names []string
	var places []int
	reports := make([]Report, len(nodes))
	for i, node := range nodes {
		if reports[i].Result = node.Result; len(node.Rows) > 0 {
			names, places = append(names, node.Node), append(places, i)
		}
	}
	results, err := c.DoOn(ctx, names, cluster.Work{
		Service: proc.SignalName, Fanout: fanout,
		On: func(ctx context.Context, rank int, contact tree.Contact, _ *cluster.Result) (outcome service.Outcome) {
			reports[places[rank]].Fates, outcome = nodes[places[rank]].signal(ctx, contact.Stream, signal)
			return outcome
		},
	})
	if errors.Is(err, cluster.ErrClosed) && results == nil {
		return nil, err
	}
	for rank, result := range results {
		report := &reports[places[rank]]
		report.Result = result
		for _, row := range nodes[places[rank]].Rows[len(report.Fates):] {
			report.Fates = append(report.Fates, Fate{row.ID(), result.State, result.Cause()})
		}
	}
	var failure cluster.Error
	for _, report := range reports {
		if report.State != cluster.OK {
			failure.Results = append(failure.Results, report.Result)
		}
	}
	if failure.Results == nil {
		return reports, nil
	}
	return reports, &failure
}

// signal returns the fates that the node told of, which are those of the first rows.
func (n Node) signal(ctx context.Context, stream *link.Stream, signal syscall.Signal) (fates []Fate, _ service.Outcome) {
	order := proc.Order{Signal: signal, Space: n.space}
	for _, row := range n.Rows {
		order.Targets = append(order.Targets, proc.Target{PID: row.PID, Start: row.Start})
	}
	causes, outcome := proc.Signal(ctx, stream, order)
	refused := 0
	for i, cause := range causes {
		fate := Fate{n.Rows[i].ID(), cluster.OK, cause}
		if cause != "" {
			fate.State = cluster.Failed
			refused++
		}
		fates = append(fates, fate)
	}
	if outcome.Err == nil && refused > 0 {
		outcome.Err = service.Failure{Err: fmt.Errorf("%d of %d not signalled", refused, len(n.Rows))}
	}
	return fates, outcome
}
