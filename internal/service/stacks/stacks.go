// Package stacks finds the ranks of parallel jobs on one node, and takes their call
// stacks: both ends of it.
//
// A rank is known by the environment that its launcher gave it, so the node sees only
// those of its own user, or all if that is root. Finding touches no process. Names are
// whatever their owners chose: print them with care.
package stacks

import (
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service"
)

// Name is the name of the service.
const Name = "stacks"

type question struct {
	Find  Search
	Trace *Order // if set, the question is this one
}

// Serve is the node's side.
func Serve(stream *link.Stream) error {
	return service.Answer(stream, func(q question, send func(any) error) error {
		if q.Trace != nil {
			return serveTrace(*q.Trace, send)
		}
		return serveFind(q.Find, send)
	})
}
