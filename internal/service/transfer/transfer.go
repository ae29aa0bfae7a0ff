// Package transfer copies files between the root and the nodes.
package transfer

import (
	"errors"

	"github.com/huddle-hpc/huddle/internal/link"
)

// The names of the services.
const PutName, GetName = "put", "get"

// ServePut is the node's side of a put.
func ServePut(*link.Stream) error { return errors.ErrUnsupported }

// ServeGet is the node's side of a get.
func ServeGet(*link.Stream) error { return errors.ErrUnsupported }
