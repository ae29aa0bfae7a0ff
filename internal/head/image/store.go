// Package image makes and keeps system images. A version never changes once it can be seen.
//
// Each image has a folder, with one for each version and an index that says which of them
// exist and which is current. Replacing the index is the only step that readers can see, and
// they take no lock. Writers of one image take turns. What the index does not name was left
// by a writer that died, and the next one sweeps it away.
//
// Mounts and processes live in namespaces that end with this program, however it ends.
// To enter them it runs itself again: see enter.go.
package image

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/stored"
)

// A Family is a layout of system.
type Family string

// The families.
const (
	Debian  Family = "debian"  // systemd-networkd and apt
	RedHat  Family = "redhat"  // NetworkManager and dnf
	Minimal Family = "minimal" // busybox and the agent
)

// ErrNotBuilt is in the error for an image that has no version.
var ErrNotBuilt = errors.New("has not been built")

// A Store is the images of one head. Several processes may use it at once.
type Store struct {
	Paths paths.Paths
	// Say, if set, hears of each step of long work, and Output gets all that the tools print.
	Say    func(string)
	Output io.Writer
}

// A Version is one state of an image.
type Version struct {
	Image   string    `json:"image"`
	Number  int       `json:"version"`
	Arch    string    `json:"arch"`
	Family  Family    `json:"family"`
	Release string    `json:"kernel"` // of its kernel
	Made    time.Time `json:"made"`
	Note    string    `json:"note"`
	// Size and Hash, a SHA-256, are Root's.
	Size int64  `json:"bytes"`
	Hash string `json:"sha256"`
	// Imported says that it began as somebody else's tree.
	Imported bool `json:"imported"`
	// ByHand says that it holds changes that cluster.yaml does not describe.
	ByHand bool `json:"by_hand"`
	// Retired is when it last stopped being current. It is zero for the current one.
	Retired time.Time `json:"retired,omitzero"`
	Dir     string    `json:"-"`
}

// Root is the squashfs.
func (v *Version) Root() string { return filepath.Join(v.Dir, "root.squashfs") }

// Manifest is the file that boot.WriteManifest made of Root.
func (v *Version) Manifest() string { return filepath.Join(v.Dir, "manifest") }

// Kernel is the file that iPXE starts.
func (v *Version) Kernel() string { return filepath.Join(v.Dir, "kernel") }

// Drivers is the part of the initrd that ramdisk.PackDrivers made.
func (v *Version) Drivers() string { return filepath.Join(v.Dir, "drivers") }

// Packages has a line for each package, with its name and version.
func (v *Version) Packages() string { return filepath.Join(v.Dir, "packages") }

// IsCurrent says whether nodes booted it when it was looked up.
func (v *Version) IsCurrent() bool { return v.Retired.IsZero() }

const (
	indexFormat = 1
	indexFile   = "index.json"
)

// An index outlives its image, so that a number never means two things to a node.
type index struct {
	Format   int        `json:"format"`
	Last     int        `json:"last"`
	Versions []*Version `json:"versions"` // oldest first

	name, dir string
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

func (s Store) folder(name string) (string, error) {
	if !validName.MatchString(name) {
		return "", fmt.Errorf("%.70q cannot name an image: use up to 63 letters, digits, dots, dashes and underscores", name)
	}
	return filepath.Join(s.Paths.InState("images"), name), nil
}

func (s Store) index(name string) (*index, error) {
	dir, err := s.folder(name)
	if err != nil {
		return nil, err
	}
	x, path := &index{Format: indexFormat, name: name, dir: dir}, filepath.Join(dir, indexFile)
	if err := stored.Read(path, indexFormat, x); err != nil {
		return nil, err
	} else if slices.Contains(x.Versions, nil) {
		return nil, fmt.Errorf("%s %w", path, stored.ErrDamaged)
	}
	for _, v := range x.Versions {
		v.Dir = filepath.Join(dir, strconv.Itoa(v.Number))
	}
	return x, nil
}

func (x *index) save() error {
	if err := stored.Write(filepath.Join(x.dir, indexFile), x); err != nil {
		return err
	}
	return flush(x.dir)
}

func (x *index) current() (*Version, error) {
	if i := slices.IndexFunc(x.Versions, (*Version).IsCurrent); i >= 0 {
		return x.Versions[i], nil
	}
	return nil, fmt.Errorf("image %s %w: run huddle-head image build", x.name, ErrNotBuilt)
}

func (x *index) get(number int) (*Version, error) {
	if i := slices.IndexFunc(x.Versions, func(v *Version) bool { return v.Number == number }); i >= 0 {
		return x.Versions[i], nil
	}
	return nil, fmt.Errorf("image %s has no version %d", x.name, number)
}

// Current returns the version that nodes boot. It is cheap.
func (s Store) Current(name string) (*Version, error) {
	x, err := s.index(name)
	if err != nil {
		return nil, err
	}
	return x.current()
}

// Get returns a version that is still kept.
func (s Store) Get(name string, number int) (*Version, error) {
	x, err := s.index(name)
	if err != nil {
		return nil, err
	}
	return x.get(number)
}

// List returns all versions, by name and then number.
func (s Store) List() ([]*Version, error) {
	var all []*Version
	for _, name := range s.names() {
		x, err := s.index(name)
		if err != nil {
			return nil, err
		}
		all = append(all, x.Versions...)
	}
	// A folder that cannot be read must not pass for an empty one.
	if _, err := os.ReadDir(s.Paths.InState("images")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return all, nil
}

func (s Store) names() (names []string) {
	entries, _ := os.ReadDir(s.Paths.InState("images"))
	for _, entry := range entries {
		if entry.IsDir() && validName.MatchString(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names
}

func (s Store) say(format string, args ...any) {
	if s.Say != nil {
		s.Say(fmt.Sprintf(format, args...))
	}
}

// flush puts files or folders on the disk.
func flush(paths ...string) error {
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
