// Package ranks is a service.
package ranks

import (
	"errors"

	"github.com/huddle-hpc/huddle/internal/link"
)

// Name is the name of the service.
const Name = "ranks"

// Serve is the node's side.
func Serve(*link.Stream) error { return errors.ErrUnsupported }
