// Package render derives files from the configuration: a node's when it asks, and those
// that let the head's users reach the nodes.
package render

import (
	"errors"

	"github.com/huddle-hpc/huddle/internal/bundle"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/head/keys"
	"github.com/huddle-hpc/huddle/internal/head/paths"
)

// A Renderer is for one served configuration, and safe for concurrent use. What is
// equal for many nodes is made once, and their files share its bytes.
type Renderer struct{ Cluster *config.Cluster }

// New is cheap.
func New(c *config.Cluster, k *keys.Keys) *Renderer { return &Renderer{Cluster: c} }

// Files returns all of a node's files. family is empty for a node with a system of its
// own, which gets only the files that the configuration names.
func (r *Renderer) Files(n *config.Node, family image.Family) (bundle.Bundle, error) {
	return nil, errors.ErrUnsupported
}

// WriteHead writes the groups, ssh's configuration and known hosts. It refuses to replace a file that it did not make.
func (r *Renderer) WriteHead(p paths.Paths) error { return errors.ErrUnsupported }
