package console

import (
	"slices"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/console/desk"
)

// headRoutes run inside serve.
func headRoutes(h *api.Head) []api.Route {
	return slices.Concat[[]api.Route](
	// overview

	// jobs

	// admin
	)
}

// DeskRoutes run under a member's own uid.
func DeskRoutes(d *desk.Desk) []api.Route {
	return slices.Concat[[]api.Route](
	// files

	// run

	// jobs
	)
}
