// Package bundle is the files that the head gives one node, and their installing: by the
// initrd before the system starts, and by the agent while it runs.
//
// Each file is replaced in one step, and nobody else can read it before it has its owner
// and mode. What stood in its place is kept, and comes back when the file is no longer
// given. A record, which only root can read, says what is to be done before it is done,
// so the next update finishes one that was cut short. A file that fails stops no other.
package bundle

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"syscall"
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

// An Entry is a File with a hash in place of its Data.
type Entry struct {
	File
	Hash string
	Size int
}

// A Lister hashes bundles, and what they have in common only once. It is safe for concurrent use.
type Lister struct {
	latest sync.Map // path → Entry, with its Data
}

// List returns an entry for each file.
func (l *Lister) List(b Bundle) []Entry {
	entries := make([]Entry, len(b))
	for i, file := range b {
		stored, _ := l.latest.Load(file.Path)
		latest, known := stored.(Entry)
		if !known || !bytes.Equal(latest.Data, file.Data) {
			sum := sha256.Sum256(file.Data)
			latest = Entry{File: file, Hash: hex.EncodeToString(sum[:])}
			l.latest.Store(file.Path, latest)
		}
		entries[i] = Entry{file, latest.Hash, len(file.Data)}
		entries[i].Data = nil
	}
	return entries
}

// Install puts the files into the system at root, which is not yet running. It fails only
// for want of room or of a record. Any other file that fails is left out, so that a typo
// stops no boot; the first update of the running system tries it again, and says why not.
func (b Bundle) Install(root string) error {
	system, err := Open(root)
	if err != nil {
		return err
	}
	defer system.Close()
	system.record.Booted = true
	update := system.Compare(new(Lister).List(b))
	for _, i := range update.Wanted {
		update.Give(i, b[i].Data)
	}
	_, failures := update.Apply()
	failures = slices.DeleteFunc(failures, func(err error) bool { return !errors.Is(err, syscall.ENOSPC) })
	for path, state := range system.record.Files {
		state.AtBoot, state.Due = state.Installed, false
		system.record.tidy(path)
	}
	return errors.Join(append(failures, system.save())...)
}
