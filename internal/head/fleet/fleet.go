// Package fleet holds the head's logins to the nodes. It says on the board which are
// ready, and keeps their files as the served configuration has them.
package fleet

import (
	"context"

	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/control"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/head/render"
)

// A Fleet is part of serve.
type Fleet struct {
	Paths paths.Paths
	// Served returns the configuration of the moment.
	Served func() *render.Renderer
	Images image.Store
	Board  *board.Board
}

// Handle adds the calls that apply makes.
func (f *Fleet) Handle(calls control.Calls) {}

// Run works until ctx ends.
func (f *Fleet) Run(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// Reloaded says that Served has changed. It does not block.
func (f *Fleet) Reloaded() {}
