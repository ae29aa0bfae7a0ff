package kmod

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"
)

// A Loader loads the modules of an initrd. Several processes may do so at once.
type Loader struct {
	*Index
	// Insert gives the kernel a module.
	Insert func(module []byte, options string) error

	root    string
	decoder *zstd.Decoder
	tried   map[string]error
}

// NewLoader reads the index of the initrd that was unpacked at root.
func NewLoader(root string) (*Loader, error) {
	data, err := os.ReadFile(filepath.Join(root, IndexPath))
	if err != nil {
		return nil, err
	}
	l := &Loader{Insert: unix.InitModule, root: root, tried: map[string]error{}}
	if l.Index, err = decode(data); err != nil {
		return nil, err
	}
	l.decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true))
	return l, err
}

// Load loads a module, after what it needs. One that is built in needs no loading.
func (l *Loader) Load(name string) error {
	if name = normal(name); !l.Has(name) {
		return fmt.Errorf("the image's kernel has no module %s", name)
	}
	for _, next := range l.Order(name) {
		if _, tried := l.tried[next]; !tried {
			l.tried[next] = l.insert(next)
		}
	}
	// The failure of a soft dependency, such as a checksum for another processor, does not count.
	if l.tried[name] == nil {
		return nil
	}
	var failures []error
	for _, needed := range l.Modules[name].Needs {
		failures = append(failures, l.tried[needed])
	}
	return errors.Join(append(failures, l.tried[name])...)
}

func (l *Loader) insert(name string) error {
	if _, err := os.Stat(filepath.Join(l.root, "sys/module", name, "initstate")); err == nil {
		return nil
	}
	m := l.Modules[name]
	for _, firmware := range m.Firmware {
		if err := l.provide(firmware); err != nil {
			return fmt.Errorf("the firmware of %s: %w", name, err)
		}
	}
	module, err := l.unpack(ModuleDir + name)
	if err == nil {
		err = l.Insert(module, strings.Join(m.Options, " "))
	}
	if err != nil && !errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("loading the module %s: %w", name, err)
	}
	return nil
}

// provide puts firmware where the kernel looks for it.
func (l *Loader) provide(firmware string) error {
	path := filepath.Join(l.root, "lib/firmware", firmware)
	data, err := l.unpack(FirmwareDir + firmware)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o755)
	}
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, data, 0o644, renameio.WithTempDir(filepath.Dir(path)))
}

func (l *Loader) unpack(path string) ([]byte, error) {
	packed, err := os.ReadFile(filepath.Join(l.root, path))
	if err != nil {
		return nil, err
	}
	return l.decoder.DecodeAll(packed, nil)
}
