package admin

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
)

var queues = section{"queues", []string{"default", "time", "default_time", "max_nodes", "priority"}, []string{"nodes", "roles", "groups"}}

// A Queue is one of cluster.yaml.
type Queue struct {
	Name    string `json:"name"`
	Nodes   string `json:"nodes"`
	Count   int    `json:"count"`
	Default bool   `json:"default"`
	Values  Values `json:"values"`
}

// Queues has none if the site runs a Slurm of its own, whose configuration is SiteSlurm.
type Queues struct {
	Queues    []Queue `json:"queues"`
	SiteSlurm string  `json:"site_slurm,omitempty"`
}

func (a *admin) listQueues(*http.Request) (Queues, error) {
	c := a.Served()
	all := Queues{[]Queue{}, c.Slurm.Config}
	words, err := a.wordsOf(c)
	if err != nil {
		return all, err
	}
	for _, q := range c.Queues {
		all.Queues = append(all.Queues, Queue{q.Name, q.Nodes.String(), q.Nodes.Len(), q.Default, words.queues[q.Name]})
	}
	return all, nil
}

func hasQueue(c *config.Cluster, name string) bool {
	return slices.ContainsFunc(c.Queues, func(q config.Queue) bool { return q.Name == name })
}

func (a *admin) planQueue(ctx context.Context, verb, name string, decide func(*config.Cluster, *config.Draft) ([]config.Edit, error)) (*Plan, error) {
	if err := a.notInDemo("run queues"); err != nil {
		return nil, err
	}
	return a.planStep(ctx, "queues", verb+" the queue "+name, func(c *config.Cluster, d *config.Draft) ([]config.Edit, error) {
		switch exists := hasQueue(c, name); {
		case exists && verb == "Add":
			return nil, api.Errorf(http.StatusConflict, "there is a queue %s already", name)
		case !exists && verb != "Add":
			return nil, api.Errorf(http.StatusNotFound, "there is no queue %.80q", name)
		}
		return decide(c, d)
	})
}

// setQueue leaves the default with the queue that has it, unless this one is to be the default.
func setQueue(in entry) func(*config.Cluster, *config.Draft) ([]config.Edit, error) {
	return func(c *config.Cluster, d *config.Draft) ([]config.Edit, error) {
		edits, err := queues.edits(d, in)
		for _, q := range c.Queues {
			path := []string{queues.key, q.Name, "default"}
			switch isSaid, takes := d.Words(path...) != nil, in.Values["default"] == "true"; {
			case !q.Default || q.Name == in.Name:
			case takes && isSaid:
				edits = append(edits, config.Edit{Path: path, Drop: true})
			case !takes && !isSaid && edits != nil: // it is so as the only one
				edits = append(edits, config.Edit{Path: path, Set: "true"})
			}
		}
		return edits, err
	}
}

func (a *admin) addQueue(ctx context.Context, in entry) (*Plan, error) {
	if in.Name == "" || in.Values["nodes"]+in.Values["roles"] == "" {
		return nil, api.Errorf(http.StatusUnprocessableEntity, "a queue needs a name, and nodes such as n[01-64], @ROLE or @all")
	}
	return a.planQueue(ctx, "Add", in.Name, setQueue(in))
}

func (a *admin) changeQueue(ctx context.Context, in entry) (*Plan, error) {
	return a.planQueue(ctx, "Change", in.Name, setQueue(in))
}

func (a *admin) removeQueue(ctx context.Context, in entryName) (*Plan, error) {
	p, err := a.planQueue(ctx, "Remove", in.Name, func(*config.Cluster, *config.Draft) ([]config.Edit, error) {
		return []config.Edit{{Path: []string{queues.key, in.Name}, Drop: true}}, nil
	})
	if err != nil {
		return nil, err
	}
	if len(a.Served().Queues) == 1 {
		p.Notes = append(p.Notes, fmt.Sprintf("%s is the last queue, so Slurm is stopped", in.Name))
	}
	return p, nil
}
