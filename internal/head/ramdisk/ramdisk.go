// Package ramdisk packs a node's initrd, which is two archives end to end: the drivers,
// which are kept with an image, and huddle-init, which is always the head's own.
package ramdisk

import (
	"errors"
	"io"
)

// PackDrivers writes the modules and firmware of a system tree that a node may need
// to reach the head and mount its root.
func PackDrivers(w io.Writer, tree, release string) error { return errors.ErrUnsupported }

// Program returns the archive that holds huddle-init. It is packed once.
func Program(arch string) ([]byte, error) { return nil, errors.ErrUnsupported }
