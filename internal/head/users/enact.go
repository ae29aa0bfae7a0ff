package users

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/control"
	"github.com/huddle-hpc/huddle/internal/head/paths"
)

// Under gives the rows of a table the groups and the shell that are asked for all of them.
func (common Request) Under(rows []Request) []Request {
	for i, r := range rows {
		rows[i].Listed = r.Groups
		rows[i].Groups, rows[i].Shell = slices.Concat(r.Groups, common.Groups), cmp.Or(r.Shell, common.Shell)
	}
	return rows
}

// An Enactment is what came of putting an edit into effect.
type Enactment struct {
	Nodes []Node
	// Homes says what is true of each removed user's, such as "is kept".
	Homes string
	// Unsettled is the head's failure, Unserved that of serve, and Undeleted that of deleting homes.
	Unsettled, Unserved, Undeleted error
}

// Enact follows Add or Remove, whose edit c has, on the head and the nodes. It deletes the homes of the doomed.
func Enact(ctx context.Context, p paths.Paths, c *config.Cluster, results []Result, doomed []string) Enactment {
	e, since := Enactment{Homes: "is kept"}, time.Now()
	reload := func() error { return control.Call[struct{}](ctx, p, control.Reload, nil, nil) }
	if results[0].Removed { // logins end first; a new home comes before the logins to it
		e.Unserved, e.Unsettled = reload(), Settle(ctx, p)
	} else {
		e.Unsettled, e.Unserved = Settle(ctx, p), reload()
	}
	if e.Unserved == nil {
		var names []string
		for _, n := range c.Nodes {
			names = append(names, n.Name)
		}
		e.Nodes, e.Unserved = Spread(ctx, p, since, names, results)
	}
	if doomed != nil {
		if e.Homes, e.Undeleted = "is deleted", DeleteHomes(ctx, p, doomed); e.Undeleted != nil {
			e.Homes = "may remain"
		}
	}
	return e
}
