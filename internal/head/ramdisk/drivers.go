package ramdisk

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"github.com/huddle-hpc/huddle/internal/kmod"
)

// These pick modules by their paths.
var (
	// Wired cards, the buses that they sit on, and a source of randomness for the node's keys.
	wired = regexp.MustCompile(`drivers/(net/(ethernet|phy|mdio|pcs|usb|hyperv|vmxnet3)/|net/(virtio_net|xen-netfront)\.|` +
		`virtio/virtio_(pci|mmio)\.|hv/hv_vmbus\.|pci/controller/|usb/host/|char/hw_random/virtio-rng\.)`)
	// On a board, a card works only once these have their drivers.
	board = regexp.MustCompile(`drivers/(clk|gpio|i2c/busses|mfd|net/dsa|nvmem|phy|pinctrl|regulator|reset|usb/(chipidea|dwc2|dwc3|phy))/`)
	// Nothing boots from a switch's chip, and their firmware is huge.
	switches = regexp.MustCompile(`/(mlxsw|prestera)/`)
)

// PackDrivers writes the modules and firmware of a system tree that a node may need
// to reach the head and mount its root.
func PackDrivers(w io.Writer, tree, release string) error {
	tree, err := filepath.Abs(tree)
	if err != nil {
		return err
	}
	p := packer{tree: systemTree(tree), release: release}
	index, err := p.chooseModules()
	if err != nil {
		return err
	}
	if p.encoder, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBetterCompression)); err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(index.Modules))
	packed := make([]map[string][]byte, len(names))
	var work errgroup.Group
	work.SetLimit(runtime.GOMAXPROCS(0))
	for i, name := range names {
		work.Go(func() (err error) {
			packed[i], err = p.packModule(name, index.Modules[name])
			return err
		})
	}
	if err := work.Wait(); err != nil {
		return err
	}
	files := map[string][]byte{}
	for _, some := range packed {
		maps.Copy(files, some)
	}
	if files[kmod.IndexPath], err = index.Encode(); err != nil {
		return err
	}
	a := newArchive(w)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := a.add(name, 0o644, files[name]); err != nil {
			return err
		}
	}
	return a.Close()
}

type packer struct {
	tree    systemTree
	release string
	encoder *zstd.Encoder
}

// lib finds a file in /lib, or in /usr/lib if the tree has no link from one to the other.
func (p packer) lib(name ...string) ([]byte, error) {
	data, err := p.tree.read(path.Join("lib", path.Join(name...)))
	if errors.Is(err, fs.ErrNotExist) {
		return p.tree.read(path.Join("usr/lib", path.Join(name...)))
	}
	return data, err
}

func (p packer) chooseModules() (*kmod.Index, error) {
	index, err := kmod.Read(func(name string) ([]byte, error) { return p.lib("modules", p.release, name) })
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("the image has no /lib/modules/%s/modules.dep: install that kernel's modules in it, and run depmod %[1]s", p.release)
	}
	if err != nil {
		return nil, err
	}
	// Each spare device costs the boot a run of udev's rules, and more are made when asked for.
	index.Configure("options nbd nbds_max=1\noptions loop max_loop=0")
	if err := p.configure(index); err != nil {
		return nil, err
	}
	chosen := []string{"loop", "squashfs", "overlay"}
	for _, name := range chosen {
		if !index.Has(name) {
			return nil, fmt.Errorf("the image's kernel %s has no module %s, without which a node cannot mount its root", p.release, name)
		}
	}
	forBoards := false
	for _, m := range index.Modules {
		forBoards = forBoards || strings.HasPrefix(m.Path, "kernel/arch/arm64/")
	}
	for name, m := range index.Modules {
		if wired.MatchString(m.Path) && !switches.MatchString(m.Path) || forBoards && board.MatchString(m.Path) {
			chosen = append(chosen, name)
		}
	}
	// A vendor's driver lies outside the kernel's own folders, where only its content tells what it is.
	for name, m := range index.Modules {
		if !strings.HasPrefix(m.Path, "kernel/") {
			if data, _ := p.lib("modules", p.release, m.Path); drivesEthernet(data) {
				chosen = append(chosen, name)
			}
		}
	}
	// The kernel asks by itself for a checksum that a driver names.
	return index.Only(slices.Concat(chosen, []string{"nbd"}, index.Lookup("crypto-crc32c"))...), nil
}

func drivesEthernet(module []byte) bool {
	return bytes.Contains(module, []byte("alloc_etherdev_mqs\x00")) && !bytes.Contains(module, []byte("wiphy_"))
}

// configure reads modprobe.d, in which a file hides those of its name in later folders.
func (p packer) configure(index *kmod.Index) error {
	byName := map[string]string{}
	for _, folder := range []string{"usr/lib", "lib", "usr/local/lib", "etc"} {
		files, _ := fs.Glob(p.tree, folder+"/modprobe.d/*.conf")
		for _, file := range files {
			byName[path.Base(file)] = file
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		text, err := p.tree.read(byName[name])
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // as a link to /dev/null
			return err
		}
		index.Configure(string(text))
	}
	return nil
}

// packModule returns the files of a module and its firmware, and notes that firmware in m.
func (p packer) packModule(name string, m *kmod.Module) (map[string][]byte, error) {
	module, err := p.lib("modules", p.release, m.Path)
	if err != nil {
		return nil, err
	}
	patterns, err := firmwareOf(module)
	if err != nil {
		return nil, fmt.Errorf("%s is not a kernel module: %w", m.Path, err)
	}
	files := map[string][]byte{kmod.ModuleDir + name: p.encoder.EncodeAll(module, nil)}
	for _, pattern := range patterns {
		for firmware, file := range p.findFirmware(pattern) {
			data, err := p.tree.read(file)
			if err != nil {
				return nil, err
			}
			files[kmod.FirmwareDir+firmware] = p.encoder.EncodeAll(data, nil)
			m.Firmware = append(m.Firmware, firmware)
		}
	}
	slices.Sort(m.Firmware)
	m.Firmware = slices.Compact(m.Firmware)
	return files, nil
}

func firmwareOf(module []byte) (patterns []string, _ error) {
	file, err := elf.NewFile(bytes.NewReader(module))
	if err != nil {
		return nil, err
	}
	section := file.Section(".modinfo")
	if section == nil {
		return nil, errors.New("it has no .modinfo")
	}
	info, err := section.Data()
	for field := range strings.SplitSeq(string(info), "\x00") {
		if pattern, ok := strings.CutPrefix(field, "firmware="); ok && filepath.IsLocal(pattern) {
			patterns = append(patterns, path.Clean(pattern))
		}
	}
	return patterns, err
}

// findFirmware maps names to the files that the kernel would take for them.
// Most cards work without any, so firmware that is not installed is no error.
func (p packer) findFirmware(pattern string) map[string]string {
	found := map[string]string{}
	for _, ending := range compressions {
		for _, place := range []string{"updates/" + p.release, "updates", p.release, ""} {
			for _, lib := range []string{"lib", "usr/lib"} {
				folder := path.Join(lib, "firmware", place) + "/"
				files, _ := fs.Glob(p.tree, folder+pattern+ending)
				for _, file := range files {
					name := strings.TrimSuffix(strings.TrimPrefix(file, folder), ending)
					if info, err := fs.Stat(p.tree, file); err == nil && !info.IsDir() && found[name] == "" &&
						(ending != "" || !slices.Contains(compressions[1:], path.Ext(name))) {
						found[name] = file
					}
				}
			}
		}
	}
	return found
}
