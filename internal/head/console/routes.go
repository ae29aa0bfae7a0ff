package console

import (
	"slices"

	"github.com/huddle-hpc/huddle/internal/head/console/admin"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/console/apps"
	"github.com/huddle-hpc/huddle/internal/head/console/debugger"
	"github.com/huddle-hpc/huddle/internal/head/console/desk"
	"github.com/huddle-hpc/huddle/internal/head/console/files"
	"github.com/huddle-hpc/huddle/internal/head/console/jobs"
	"github.com/huddle-hpc/huddle/internal/head/console/overview"
	"github.com/huddle-hpc/huddle/internal/head/console/projects"
	"github.com/huddle-hpc/huddle/internal/head/console/runs"
	"github.com/huddle-hpc/huddle/internal/head/console/terminal"
)

// headRoutes run inside serve.
func headRoutes(h *api.Head) []api.Route {
	return slices.Concat[[]api.Route](
		overview.Routes(h),

		jobs.Routes(h),

		admin.Routes(h),
	)
}

// DeskRoutes run under a member's own uid.
func DeskRoutes(d *desk.Desk) []api.Route {
	return slices.Concat[[]api.Route](
		files.Routes(d),
		projects.Routes(d),
		runs.Routes(d),
		debugger.Routes(d),
		terminal.Routes(d),
		jobs.DeskRoutes(d),
		apps.Routes(d),
	)
}
