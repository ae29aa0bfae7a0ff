// Package terminal gives the root a terminal on a node.
package terminal

import (
	"errors"

	"github.com/huddle-hpc/huddle/internal/link"
)

// Name is the service's name.
const Name = "terminal"

// Serve is the node's side.
func Serve(*link.Stream) error { return errors.ErrUnsupported }
