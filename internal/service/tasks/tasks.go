// Package tasks is a service.
package tasks

import (
	"errors"

	"github.com/huddle-hpc/huddle/internal/link"
)

// Name is the name of the service.
const Name = "tasks"

// Serve is the node's side.
func Serve(*link.Stream) error { return errors.ErrUnsupported }
