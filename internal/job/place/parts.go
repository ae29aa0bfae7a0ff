package place

import (
	"context"
	"fmt"
	"strings"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/cores"
)

// CountParts asks each node how many sockets, or other parts, it can use.
func CountParts(ctx context.Context, c *cluster.Cluster, level cores.Level) (map[string]int, error) {
	results, err := c.Run(ctx, cluster.Command{Line: "/bin/sh", Stdin: strings.NewReader(cores.Survey)})
	if err != nil {
		return nil, err
	}
	parts := make(map[string]int, len(results))
	for _, result := range results {
		if parts[result.Node], err = cores.Count(string(result.Stdout), level); err != nil {
			return nil, fmt.Errorf("%s: %w", result.Node, err)
		}
	}
	return parts, nil
}
