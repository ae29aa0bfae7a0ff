// Package homes is a part of serve.
package homes

import (
	"context"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/paths"
)

// Serve blocks until ctx ends, and returns nil then. It is for one configuration: call it again after a change.
func Serve(ctx context.Context, _ paths.Paths, _ *config.Cluster, _ func(string)) error {
	<-ctx.Done()
	return nil
}
