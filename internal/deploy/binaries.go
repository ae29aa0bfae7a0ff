package deploy

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
)

// A Binary identifies the agent for one architecture.
type Binary struct {
	Hash string // SHA-256, in hex
	Size int64
}

// A Source supplies the agent. Architectures have Go's names.
type Source interface {
	Describe(ctx context.Context, arch string) (Binary, error)
	Copy(ctx context.Context, arch string, to io.Writer) error
}

// architectures maps the answers of uname to Go's names.
var architectures = map[string]string{
	"x86_64": "amd64", "aarch64": "arm64", "ppc64le": "ppc64le", "riscv64": "riscv64", "s390x": "s390x",
	"loongarch64": "loong64", "i686": "386", "armv6l": "arm", "armv7l": "arm", "armv8l": "arm",
}

// Files is the root's Source: the huddle program, and beside it huddle-linux-ARCH
// for other architectures. Nothing is read before it is needed.
type Files struct {
	// Path finds the program for this machine.
	Path func() (string, error)

	byArch map[string]func() (openBinary, error)
	mu     sync.Mutex
	open   []*os.File
}

// The file stays open, so that an upgrade cannot part it from its hash.
type openBinary struct {
	Binary
	file *os.File
}

// NewFiles uses the named program, or else finds huddle beside this program or on PATH.
func NewFiles(named string) *Files {
	f := &Files{byArch: map[string]func() (openBinary, error){}}
	f.Path = sync.OnceValues(func() (string, error) { return FindProgram(named) })
	for _, arch := range architectures {
		f.byArch[arch] = sync.OnceValues(func() (openBinary, error) { return f.load(arch) })
	}
	return f
}

// FindProgram returns the path that NewFiles would use.
func FindProgram(named string) (string, error) {
	if named != "" {
		path, err := filepath.Abs(named)
		if err != nil {
			return "", err
		}
		return exec.LookPath(path)
	}
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	for _, candidate := range []string{filepath.Join(filepath.Dir(self), "huddle"), "huddle"} {
		path, err := exec.LookPath(candidate)
		if err == nil {
			path, err = filepath.EvalSymlinks(path)
		}
		if err == nil && path != self {
			return path, nil
		}
	}
	return "", errors.New("the nodes need the huddle program as their agent: put it on PATH or beside this program")
}

func (f *Files) load(arch string) (openBinary, error) {
	path, err := f.Path()
	if err == nil {
		path, err = filepath.EvalSymlinks(path) // the others lie beside the file, not beside a link to it
	}
	if err != nil {
		return openBinary{}, err
	}
	if arch != runtime.GOARCH {
		path = filepath.Join(filepath.Dir(path), "huddle-linux-"+arch)
	}
	file, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		err = fmt.Errorf("no agent for %s; build one with: GOARCH=%[1]s CGO_ENABLED=0 go build -o %s ./cmd/huddle", arch, path)
	}
	if err != nil {
		return openBinary{}, err
	}
	f.mu.Lock()
	f.open = append(f.open, file)
	f.mu.Unlock()
	hash := sha256.New()
	size, err := io.Copy(hash, file)
	return openBinary{Binary{hex.EncodeToString(hash.Sum(nil)), size}, file}, err
}

func (f *Files) get(arch string) (openBinary, error) {
	load, known := f.byArch[arch]
	if !known {
		return openBinary{}, fmt.Errorf("unknown architecture %q", arch)
	}
	return load()
}

// Describe implements Source.
func (f *Files) Describe(_ context.Context, arch string) (Binary, error) {
	binary, err := f.get(arch)
	return binary.Binary, err
}

// Copy implements Source.
func (f *Files) Copy(_ context.Context, arch string, to io.Writer) error {
	binary, err := f.get(arch)
	if err == nil {
		_, err = io.Copy(to, io.NewSectionReader(binary.file, 0, binary.Size))
	}
	return err
}

// Close closes the files.
func (f *Files) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, file := range f.open {
		file.Close()
	}
}
