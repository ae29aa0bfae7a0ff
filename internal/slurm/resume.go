package slurm

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// IsOut says that the node takes no jobs, since it is drained, down or failing.
func (n Node) IsOut() bool {
	return n.Drained() || strings.HasPrefix(n.State, "down") || strings.HasPrefix(n.State, "fail")
}

// Resume puts nodes back in service, whoever took them out. It is a person's to ask for.
func (c Client) Resume(ctx context.Context, nodes string) error {
	if nodes == "" {
		return errors.New("no nodes are named")
	}
	found, err := c.Nodes(ctx, nodes)
	if err != nil {
		return err
	}
	var names []string
	for _, n := range slices.DeleteFunc(found, func(n Node) bool { return !n.IsOut() }) { // Slurm refuses the others
		names = append(names, n.Name)
	}
	return c.update(ctx, names, "")
}
