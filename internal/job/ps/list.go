// Package ps makes one process table of a cluster's, in which a process is NODE:PID.
//
// Every node has a result, and one that fails takes nothing from the others. To
// signal by a filter, list the targets, let the user see them, and pass them to Kill:
// no other process is then reached, whatever has started or ended meanwhile.
package ps

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/proc"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// maxHeld is the most that all nodes' listings may take together.
const maxHeld = 8 * proc.MaxListing

// A Row is a process on a node.
type Row struct {
	Node string
	Rank int
	proc.Process
	// CPU is a percentage of one core, and Memory of the node's.
	CPU, Memory float64
	Age         float64 // seconds
}

// ID names the process.
func (r Row) ID() ID { return ID{r.Node, r.PID} }

// A Node is one node's part of the table. It has no rows unless its state is OK.
type Node struct {
	cluster.Result
	Rows  []Row
	space string
}

// A Search says what to list.
type Search struct {
	Filter proc.Filter
	// Targets lists only what a filter may signal, and lists a process once even if
	// several nodes are one machine.
	Targets bool
	// Fanout and Done are as in cluster.Command.
	Fanout int
	Done   func(cluster.Result)
}

// List returns the nodes in the cluster's order, and an error as Cluster.Run does.
func List(ctx context.Context, c *cluster.Cluster, search Search) ([]Node, error) {
	if search.Targets && search.Filter.IsZero() {
		return nil, errors.New("there is no filter")
	}
	if err := search.Filter.Check(); err != nil {
		return nil, err
	}
	query := proc.NewQuery(search.Filter)
	query.Targets = search.Targets
	nodes := make([]Node, len(c.Nodes()))
	var held atomic.Int64
	results, err := c.Do(ctx, cluster.Work{
		Service: proc.ListName, Fanout: search.Fanout, Done: search.Done,
		On: func(ctx context.Context, rank int, contact tree.Contact, result *cluster.Result) service.Outcome {
			listing, outcome := proc.List(ctx, contact.Stream, query)
			size := 0
			for _, p := range listing.Processes {
				size += p.Size()
			}
			if held.Add(int64(size)) > maxHeld {
				held.Add(-int64(size))
				outcome.Err = service.Failure{Err: errors.New("the nodes have too many processes to list; use a filter")}
				return outcome
			}
			nodes[rank] = Node{Rows: Rows(result.Node, rank, listing, proc.Listing{}), space: listing.Space}
			return outcome
		},
	})
	for rank, result := range results {
		nodes[rank].Result = result
	}
	if search.Targets {
		dropRepeats(nodes)
	}
	return nodes[:len(results)], err
}

func dropRepeats(nodes []Node) {
	type process struct {
		space string
		proc.Target
	}
	seen := map[process]bool{}
	for i, node := range nodes {
		nodes[i].Rows = node.Rows[:0]
		for _, row := range node.Rows {
			if p := (process{node.space, proc.Target{PID: row.PID, Start: row.Start}}); !seen[p] {
				seen[p], nodes[i].Rows = true, append(nodes[i].Rows, row)
			}
		}
	}
}

// Rows works out a listing's figures. CPU covers the time since an earlier listing, as
// in top(1); or, if that is from another boot or is zero, each process's life, as in ps(1).
func Rows(node string, rank int, now, before proc.Listing) []Row {
	window := now.Uptime - before.Uptime
	recent := before.Space == now.Space && before.Uptime > 0 && window > 0
	used := make(map[proc.Target]float64, len(before.Processes))
	for _, p := range before.Processes {
		used[proc.Target{PID: p.PID, Start: p.Start}] = p.CPUSeconds()
	}
	rows := make([]Row, len(now.Processes))
	for i, p := range now.Processes {
		row := Row{Node: node, Rank: rank, Process: p, Age: now.Age(p), Memory: percent(float64(p.Resident), float64(now.Memory))}
		row.CPU = percent(p.CPUSeconds(), row.Age)
		if earlier, known := used[proc.Target{PID: p.PID, Start: p.Start}]; recent && known {
			row.CPU = percent(p.CPUSeconds()-earlier, window)
		} else if recent {
			row.CPU = percent(p.CPUSeconds(), max(window, row.Age))
		}
		rows[i] = row
	}
	return rows
}

func percent(part, whole float64) float64 {
	if part <= 0 || whole < 0.005 { // less than a clock tick
		return 0
	}
	return 100 * part / whole
}
