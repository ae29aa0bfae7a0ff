package stacks

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/stacks"
	"github.com/huddle-hpc/huddle/internal/tree"
	"github.com/huddle-hpc/huddle/internal/unwind"
)

// maxHeld is the most that all ranks' stacks may take together.
const maxHeld = 512 << 20

// A View says how much of each rank to show.
type View struct {
	// AllFrames shows what Fold leaves out, with what lines the system has for it.
	AllFrames  bool
	AllThreads bool
}

// A Picture is where a job's ranks were.
type Picture struct {
	Job
	Tree *Tree
	// Untraced has the cause for each of the job's Ranks that is not in the tree.
	Untraced map[int]string
}

// Trace takes the stacks of a job. The error is a *cluster.Error if some nodes gave no
// answer, and then the picture has the rest.
func Trace(ctx context.Context, c *cluster.Cluster, job Job, view View, fanout int) (Picture, error) {
	var nodes []string
	ranksOn := map[string][]Rank{}
	picture := Picture{Job: job, Untraced: map[int]string{}}
	for _, rank := range job.Ranks {
		if state, silent := job.silent[rank.Node]; silent {
			picture.Untraced[rank.Rank] = noAnswer(state)
			continue
		}
		if ranksOn[rank.Node] == nil {
			nodes = append(nodes, rank.Node)
		}
		ranksOn[rank.Node] = append(ranksOn[rank.Node], rank)
	}
	var held atomic.Int64
	hold := func(bytes int) error {
		if held.Add(int64(bytes)) > maxHeld {
			return service.Failure{Err: errors.New("the stacks are too many to hold; name fewer nodes")}
		}
		return nil
	}
	traces := make([][]stacks.Trace, len(nodes))
	results, err := c.DoOn(ctx, nodes, cluster.Work{
		Service: stacks.Name, Fanout: fanout,
		On: func(ctx context.Context, i int, contact tree.Contact, _ *cluster.Result) (outcome service.Outcome) {
			order := stacks.Order{Options: unwind.Options{AllThreads: view.AllThreads, SystemDebug: view.AllFrames}}
			for _, rank := range ranksOn[nodes[i]] {
				order.Targets = append(order.Targets, rank.Target)
			}
			traces[i], outcome = stacks.Take(ctx, contact.Stream, order, hold)
			return outcome
		},
	})
	var all []Stack
	for i, result := range results {
		for j, rank := range ranksOn[result.Node] {
			switch {
			case traces[i] == nil || traces[i][j].IsZero():
				picture.Untraced[rank.Rank] = noAnswer(result.State)
			case traces[i][j].Cause != "":
				picture.Untraced[rank.Rank] = traces[i][j].Cause
			default:
				for _, thread := range traces[i][j].Threads {
					if !view.AllFrames {
						thread.Frames = Fold(thread.Frames)
					}
					all = append(all, Stack{rank.Rank, thread.Frames})
				}
			}
		}
	}
	picture.Tree = Merge(all)
	return picture, err
}

func noAnswer(state cluster.State) string { return fmt.Sprintf("the node gave no answer (%s)", state) }
