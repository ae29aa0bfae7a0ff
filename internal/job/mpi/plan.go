package mpi

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/pmi"
	"github.com/huddle-hpc/huddle/internal/service/ranks"
)

// plan checks a job, and returns it as nodes are told it, with the ranks of each node.
func (job Job) plan(members []string) (plan ranks.Plan, shares [][]int, err error) {
	plan = ranks.Plan{
		Name:        strings.ToLower(rand.Text()),
		Environment: job.Environment, Folder: []byte(job.Folder), Binding: job.Binding, Hold: job.Hold,
	}
	texts := append([]string{job.Folder}, job.Environment...)
	for _, p := range job.Programs {
		if len(p.Args) == 0 || p.Args[0] == "" {
			return plan, nil, errors.New("a program has no name")
		}
		texts = slices.Concat(texts, p.Args, p.Env, []string{p.Folder})
		plan.Programs = append(plan.Programs, ranks.Program{Args: p.Args, Env: p.Env, Folder: []byte(p.Folder)})
	}
	switch {
	case len(job.Ranks) == 0:
		return plan, nil, errors.New("the job has no ranks")
	case job.Timeout < 0:
		return plan, nil, errors.New("the time limit cannot be negative")
	case strings.Contains(strings.Join(texts, ""), "\x00"):
		return plan, nil, errors.New("an argument, variable or folder holds a NUL byte")
	}

	const unused = -1
	indexOf := make(map[string]int, len(members))
	for _, name := range members {
		indexOf[name] = unused
	}
	places := make([]pmi.Rank, len(job.Ranks))
	for id, rank := range job.Ranks {
		node, isMember := indexOf[rank.Node]
		if !isMember || rank.Program < 0 || rank.Program >= len(job.Programs) {
			return plan, nil, fmt.Errorf("rank %d has no such node or program: %q, %d", id, rank.Node, rank.Program)
		}
		if node == unused {
			node, indexOf[rank.Node] = len(shares), len(shares)
			plan.Nodes, shares = append(plan.Nodes, rank.Node), append(shares, nil)
		}
		if shares[node] = append(shares[node], id); len(shares[node]) > ranks.MaxRanks {
			return plan, nil, fmt.Errorf("%s: one node runs at most %d ranks", rank.Node, ranks.MaxRanks)
		}
		places[id] = pmi.Rank{Node: node, Program: rank.Program}
	}
	plan.Ranks = ranks.Runs(places)
	return plan, shares, nil
}
