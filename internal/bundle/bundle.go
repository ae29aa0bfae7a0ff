// Package bundle is the files that the head gives one node, and their installing: by the
// initrd before the system starts, and by the agent while it runs.
package bundle

import (
	"errors"
	"io/fs"
)

// A File is a regular file or a symbolic link.
type File struct {
	Path string // absolute
	Data []byte
	Link string
	Mode fs.FileMode
	// Owner and Group are names in the node's own files, or numbers. Empty is root.
	Owner, Group string
	// Secret keeps the content out of what is printed.
	Secret bool
	// Then is a shell command for a running node on which the file was written, and Gone
	// for one from which it was taken. Equal commands run once, after all files are in place.
	Then, Gone string
	// Reboot says that a change takes effect only at the next boot.
	Reboot bool
}

// A Bundle is sorted by path.
type Bundle []File

// Install puts the files into the system at root, which is not yet running.
func (b Bundle) Install(root string) error { return errors.ErrUnsupported }
