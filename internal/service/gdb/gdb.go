// Package gdb is a service.
package gdb

import (
	"errors"

	"github.com/huddle-hpc/huddle/internal/link"
)

// Name is the name of the service.
const Name = "gdb"

// Serve is the node's side.
func Serve(*link.Stream) error { return errors.ErrUnsupported }
