package headcli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

// A selection names nodes of cluster.yaml, with huddle's flags or as arguments.
type selection struct {
	sets, excluded, roles []string
	all                   bool
}

func (s *selection) addTo(cmd *cobra.Command) {
	f := cmd.Flags()
	f.SortFlags = false
	f.StringArrayVarP(&s.sets, "nodes", "w", nil, "work on this `SET`, such as n[01-64] or @role")
	f.StringArrayVarP(&s.excluded, "exclude", "x", nil, "leave out this `SET`")
	f.StringArrayVarP(&s.roles, "group", "g", nil, "work on the nodes of this `ROLE`")
	f.BoolVarP(&s.all, "all", "a", false, "work on all nodes")
}

func (s *selection) included(args []string) []string {
	sets := slices.Concat(s.sets, args)
	for _, roles := range s.roles {
		for role := range strings.SplitSeq(roles, ",") {
			sets = append(sets, "@"+strings.TrimPrefix(role, "@"))
		}
	}
	if s.all {
		sets = append(sets, "@*")
	}
	return sets
}

// named returns the nodes to act on. Nothing means all by omission.
func (s *selection) named(c *config.Cluster, args []string) ([]*config.Node, error) {
	sets := s.included(args)
	if len(sets) == 0 {
		return nil, errors.New("name the nodes: a set such as n[01-64], -g ROLE, or -a for all")
	}
	nodes, err := c.Select(sets, s.excluded)
	if err == nil && len(nodes) == 0 {
		err = errors.New("that leaves no nodes")
	}
	return nodes, err
}

// shown returns the nodes to report on, which are all unless some are named.
func (s *selection) shown(c *config.Cluster, args []string) ([]*config.Node, error) {
	sets := s.included(args)
	if len(sets) == 0 {
		sets = []string{"@*"}
	}
	return c.Select(sets, s.excluded)
}
