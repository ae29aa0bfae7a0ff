// Package image makes and keeps system images. A version never changes once it can be seen.
package image

import (
	"errors"
	"path/filepath"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/paths"
)

// A Family is a layout of system.
type Family string

// The families.
const (
	Debian  Family = "debian"  // systemd-networkd and apt
	RedHat  Family = "redhat"  // NetworkManager and dnf
	Minimal Family = "minimal" // busybox and the agent
)

// A Store is the images of one head. Several processes may use it at once.
type Store struct{ Paths paths.Paths }

// A Version is one state of an image.
type Version struct {
	Image   string
	Number  int
	Arch    string
	Family  Family
	Release string // of its kernel
	Made    time.Time
	Note    string
	Dir     string `json:"-"`
}

// Root is the squashfs.
func (v *Version) Root() string { return filepath.Join(v.Dir, "root.squashfs") }

// Manifest is the file that boot.WriteManifest made of Root.
func (v *Version) Manifest() string { return filepath.Join(v.Dir, "manifest") }

// Kernel is the file that iPXE starts.
func (v *Version) Kernel() string { return filepath.Join(v.Dir, "kernel") }

// Drivers is the part of the initrd that ramdisk.PackDrivers made.
func (v *Version) Drivers() string { return filepath.Join(v.Dir, "drivers") }

// Current returns the version that nodes boot. It is cheap.
func (s Store) Current(name string) (*Version, error) { return nil, errors.ErrUnsupported }

// Get returns a version that is still kept.
func (s Store) Get(name string, number int) (*Version, error) { return nil, errors.ErrUnsupported }
