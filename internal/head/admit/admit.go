// Package admit is the head's end of package boot: it admits booting nodes, signs their
// host keys, and gives them their files and their image.
package admit

import (
	"context"
	"errors"
	"net"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/head/keys"
	"github.com/huddle-hpc/huddle/internal/head/render"
)

// A Server answers initrds.
type Server struct {
	// Served returns the configuration of the moment.
	Served func() *render.Renderer
	Images image.Store
	Keys   *keys.Keys
	Board  *board.Board
}

// Line returns what a node needs on its kernel's command line to be admitted.
func (s *Server) Line(n *config.Node, v *image.Version) boot.Line { return boot.Line{} }

// Settings stands for those of a node's values that only a boot takes up.
func Settings(n *config.Node) string { return "" }

// Serve answers until ctx ends.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	return errors.ErrUnsupported
}
