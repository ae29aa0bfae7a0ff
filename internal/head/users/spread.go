package users

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/control"
	"github.com/huddle-hpc/huddle/internal/head/fleet"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service/accounts"
	"github.com/huddle-hpc/huddle/internal/service/proc"
)

const surveyCall = "survey users"

// A Node is what came of a change on one.
type Node struct {
	fleet.Result
	// Remarks are of homes that are missing there, and of what removed users still have and run.
	Remarks []string `json:"remarks,omitempty"`
}

type surveyRequest struct {
	Nodes     []string
	Questions []accounts.Question
}

// Spread waits until the nodes have what serve took up after since, and asks how the users stand there.
func Spread(ctx context.Context, p paths.Paths, since time.Time, names []string, results []Result) (nodes []Node, _ error) {
	request, at := surveyRequest{Questions: questions(results)}, map[string]int{}
	if err := fleet.Update(ctx, p, since, names, func(r fleet.Result) error {
		if at[r.Node], nodes = len(nodes), append(nodes, Node{Result: r}); r.State == fleet.Updated || r.State == fleet.Current || r.State == fleet.Failed {
			request.Nodes = append(request.Nodes, r.Node)
		}
		return nil
	}); err != nil {
		return nodes, err
	}
	return nodes, control.Call(ctx, p, surveyCall, request, func(n Node) error {
		nodes[at[n.Node]].Remarks = n.Remarks
		return nil
	})
}

// HeadRemarks is for the head what a Node's Remarks are.
func HeadRemarks(results []Result) (remarks []string, _ error) {
	for _, q := range questions(results) {
		more, err := accounts.Surveyor{Table: &proc.Table{Root: "/proc"}}.Remarks(accounts.Question{Removed: q.Removed})
		if err != nil {
			return nil, err
		}
		remarks = append(remarks, more...)
	}
	return remarks, nil
}

func questions(results []Result) (all []accounts.Question) {
	for some := range slices.Chunk(results, accounts.MostAsked) {
		var q accounts.Question
		for _, r := range some {
			if u := (accounts.User{Name: r.Name, UID: r.UID, Home: r.Home}); r.Removed {
				q.Removed = append(q.Removed, u)
			} else {
				q.Added = append(q.Added, u)
			}
		}
		all = append(all, q)
	}
	return all
}

// Handle adds the call that Spread makes.
func Handle(calls control.Calls, f *fleet.Fleet) {
	control.Handle(calls, surveyCall, func(ctx context.Context, r surveyRequest, reply func(Node) error) error {
		var asking sync.WaitGroup
		for _, name := range r.Nodes {
			asking.Go(func() {
				n := Node{Result: fleet.Result{Node: name}}
				var failure error
				err := f.Call(ctx, name, accounts.Name, func(stream *link.Stream) {
					for i := 0; i < len(r.Questions) && failure == nil; i++ {
						var more []string
						more, failure = accounts.Survey(ctx, stream, r.Questions[i])
						n.Remarks = append(n.Remarks, more...)
					}
				})
				if err = errors.Join(err, failure); err != nil {
					n.Remarks = append(n.Remarks, "did not say how the users stand there: "+err.Error())
				}
				if n.Remarks != nil {
					_ = reply(n) // the caller may be gone
				}
			})
		}
		asking.Wait()
		return nil
	})
}
