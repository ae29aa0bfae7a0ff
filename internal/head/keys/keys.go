// Package keys holds the head's private keys, which are made at first use.
package keys

import (
	"errors"

	"github.com/huddle-hpc/huddle/internal/head/paths"
)

// Keys are the head's.
type Keys struct {
	// Authority signs nodes' host keys, and Login logs in to them as root. Both are in
	// the form of authorized_keys, with no line end.
	Authority, Login string
	// LoginFile is the private half of Login, for ssh.
	LoginFile string
	// HeadKey is for boot.Line.
	HeadKey string
}

// Open reads the keys, or makes them. Several processes may do so at once.
func Open(p paths.Paths) (*Keys, error) { return nil, errors.ErrUnsupported }
