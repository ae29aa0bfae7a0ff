// Package gateway is a part of serve.
package gateway

import (
	"context"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

// Serve blocks until ctx ends, and returns nil then. It is for one configuration: call it again after a change.
func Serve(ctx context.Context, _ *config.Cluster, _ func(string)) error {
	<-ctx.Done()
	return nil
}
