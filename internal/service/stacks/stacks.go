// Package stacks is a service.
package stacks

import (
	"errors"

	"github.com/huddle-hpc/huddle/internal/link"
)

// Name is the name of the service.
const Name = "stacks"

// Serve is the node's side.
func Serve(*link.Stream) error { return errors.ErrUnsupported }
