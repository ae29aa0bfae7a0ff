package gauge

import (
	"context"
	"errors"
	"fmt"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/gauge"
	"github.com/huddle-hpc/huddle/internal/tree"
)

var errImplausible = service.Failure{Err: errors.New("its figures make no sense")}

// askAll puts a request to each node that is still well. Replies are in the order of r.Nodes.
func (r *Run) askAll(ctx context.Context, c *cluster.Cluster, fanout int, request func(node int) gauge.Request) []gauge.Reply {
	var names []string
	var index []int
	for i, n := range r.Nodes {
		if n.State == cluster.OK {
			names, index = append(names, n.Name), append(index, i)
		}
	}
	replies := make([]gauge.Reply, len(r.Nodes))
	results, err := c.DoOn(ctx, names, cluster.Work{
		Service: gauge.Name, Fanout: fanout,
		On: func(ctx context.Context, rank int, contact tree.Contact, _ *cluster.Result) (outcome service.Outcome) {
			replies[index[rank]], outcome = gauge.Ask(ctx, contact.Stream, request(index[rank]))
			return outcome
		},
	})
	for rank, i := range index {
		r.Nodes[i].ended(resultAt(results, rank, err))
	}
	return replies
}

// resultAt allows for a cluster that was closed, which gives no results.
func resultAt(results []cluster.Result, rank int, err error) cluster.Result {
	if results == nil {
		return cluster.Result{State: cluster.Cancelled, Err: err}
	}
	return results[rank]
}

// A share is a node's part of a machine, which virtual nodes and containers have in common.
type share struct {
	sharers int
	memory  int64
}

// survey also gets the logins over with, so that all nodes are then measured at one time.
func (r *Run) survey(ctx context.Context, c *cluster.Cluster, o Options) []share {
	o.Progress("reaching the nodes")
	replies := r.askAll(ctx, c, o.Fanout, func(int) gauge.Request { return gauge.Request{Action: gauge.Survey} })
	counts := map[string]int{}
	for _, reply := range replies {
		counts[reply.Machine]++
	}
	counts[""] = 1
	shares, sharing := make([]share, len(replies)), map[string][]string{}
	for i, reply := range replies {
		sharers := counts[reply.Machine]
		shares[i] = share{sharers, reply.Memory / int64(sharers)}
		if sharers > 1 && o.Fanout != 1 {
			const text = "several of these are one machine, and compete for it"
			sharing[text] = append(sharing[text], r.Nodes[i].Name)
		}
	}
	r.Notes = append(r.Notes, folded(sharing)...)
	return shares
}

func (r *Run) measureEach(ctx context.Context, c *cluster.Cluster, o Options) {
	shares := r.survey(ctx, c, o)
	o.Progress(fmt.Sprint("measuring for ", o.Time))
	r.Setting = o.Folder
	replies := r.askAll(ctx, c, o.Fanout, func(node int) gauge.Request {
		return gauge.Request{
			Action: gauge.Action(r.Kind), Time: o.Time, Folder: o.Folder, Size: o.Size,
			Sharers: shares[node].sharers, Nodes: len(r.Nodes),
		}
	})
	notes := map[string][]string{}
	for i, reply := range replies {
		n := &r.Nodes[i]
		if n.State != cluster.OK {
			continue
		}
		n.Values, n.InRAM = map[string]float64{}, reply.InRAM
		for _, m := range r.Kind.Metrics() {
			if n.Values[m.Key] = reply.Values[m.Key]; !plausible(n.Values[m.Key]) {
				n.ended(cluster.Result{State: cluster.Failed, Err: errImplausible})
				break
			}
		}
		if reply.Note != "" {
			notes[clip(reply.Note)] = append(notes[clip(reply.Note)], n.Name)
		}
	}
	r.Notes = append(r.Notes, folded(notes)...)
	r.judgeEach()
}

// clip bounds text from a node.
func clip(text string) string { return fmt.Sprintf("%.300s", text) }
