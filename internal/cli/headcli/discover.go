package headcli

import (
	"context"

	"github.com/huddle-hpc/huddle/internal/head/control"
	"github.com/huddle-hpc/huddle/nodeset"
)

// discover gives unknown machines the free names of among, or of all nodes if that is
// empty, and prints each. It returns after count of them, or if that is 0 when none is left.
func (a *app) discover(ctx context.Context, among nodeset.Set, count int) error {
	return control.Call[struct{}](ctx, a.paths(), "discover", map[string]any{"Among": among.String(), "Count": count}, nil)
}
