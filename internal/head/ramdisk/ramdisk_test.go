package ramdisk

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cavaliergopher/cpio"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/huddle-hpc/huddle/internal/kmod"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("the error %v lacks %q", err, part)
		}
	}
}

// object returns an ELF file with one segment and a .modinfo.
func object(machine elf.Machine, segment elf.ProgType, modinfo string) string {
	const names, start = "\x00.modinfo\x00", 64 + 56 + 3*64
	var b []byte
	for _, part := range []any{
		elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Machine: uint16(machine), Version: 1,
			Phoff: 64, Phentsize: 56, Phnum: 1, Shoff: 64 + 56, Shentsize: 64, Shnum: 3, Shstrndx: 1},
		elf.Prog64{Type: uint32(segment)},
		[]elf.Section64{{}, {Type: uint32(elf.SHT_STRTAB), Off: start, Size: uint64(len(names))},
			{Name: 1, Type: uint32(elf.SHT_PROGBITS), Off: start + uint64(len(names)), Size: uint64(len(modinfo))}},
	} {
		b, _ = binary.Append(b, binary.LittleEndian, part)
	}
	return string(b) + names + modinfo
}

func module(info ...string) string {
	return object(elf.EM_X86_64, elf.PT_NULL, strings.Join(info, "\x00")+"\x00")
}

// plant writes files, compressed as their names say, and links where the content begins with "->".
func plant(t *testing.T, root string, files map[string]string) {
	for name, content := range files {
		file := filepath.Join(root, name)
		check(t, os.MkdirAll(filepath.Dir(file), 0o755))
		if target, ok := strings.CutPrefix(content, "->"); ok {
			check(t, os.Symlink(target, file))
			continue
		}
		var packed bytes.Buffer
		var w io.WriteCloser
		switch path.Ext(name) {
		case ".xz":
			w, _ = xz.NewWriter(&packed)
		case ".zst":
			w, _ = zstd.NewWriter(&packed)
		case ".gz":
			w = gzip.NewWriter(&packed)
		}
		if w != nil {
			_, err := io.WriteString(w, content)
			check(t, errors.Join(err, w.Close()))
			content = packed.String()
		}
		check(t, os.WriteFile(file, []byte(content), 0o755))
	}
}

// unpack does as the kernel does, which makes no folder that it is not told to.
func unpack(t *testing.T, archive io.Reader) string {
	root := t.TempDir()
	for r := cpio.NewReader(archive); ; {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			return root
		}
		check(t, err)
		if h.Mode.IsDir() {
			check(t, os.Mkdir(filepath.Join(root, h.Name), 0o755))
			continue
		}
		data, err := io.ReadAll(r)
		check(t, errors.Join(err, os.WriteFile(filepath.Join(root, h.Name), data, os.FileMode(h.Mode.Perm()))))
	}
}

const modules = "usr/lib/modules/9.9/"

var card = module("firmware=card/a.bin", "firmware=card/more-*", "firmware=absent", "firmware=outside", "firmware=../../etc/shadow", "firmware=pipe")

func system(t *testing.T) string {
	root, outside := t.TempDir(), t.TempDir()
	plant(t, outside, map[string]string{"secret": "the head's"})
	files := map[string]string{
		"lib":                                              "->/usr/lib",
		"etc/shadow":                                       "no firmware",
		"etc/modprobe.d/card.conf":                         "options card queues=4",
		"etc/modprobe.d/masked.conf":                       "->/dev/null",
		"usr/lib/modprobe.d/card.conf":                     "options card hidden=1",
		"usr/lib/modprobe.d/masked.conf":                   "blacklist card",
		"usr/lib/firmware/card/a.bin":                      "old",
		"usr/lib/firmware/updates/card/a.bin":              "new",
		"usr/lib/firmware/card/more-1.xz":                  "->/opt/one.xz",
		"opt/one.xz":                                       "one",
		"usr/lib/firmware/outside":                         "->" + outside + "/secret",
		modules + "modules.builtin":                        "kernel/drivers/block/loop.ko\n",
		modules + "modules.alias":                          "alias pci:v1* card\nalias pci:v2* radio\n",
		modules + "modules.dep":                            "kernel/drivers/net/ethernet/card.ko.xz: kernel/lib/helper.ko.gz\nextra/vendor.ko:\n",
		modules + "extra/vendor.ko":                        module("alloc_etherdev_mqs"),
		modules + "kernel/drivers/net/ethernet/card.ko.xz": card,
	}
	for _, name := range []string{"kernel/lib/helper.ko.gz", "kernel/fs/squashfs.ko.zst", "kernel/fs/overlay.ko", "kernel/drivers/block/nbd.ko",
		"kernel/drivers/net/phy/phy.ko", "kernel/drivers/net/usb/stick.ko", "kernel/drivers/usb/host/xhci.ko", "kernel/drivers/hv/hv_vmbus.ko",
		"kernel/drivers/net/wireless/radio.ko", "kernel/drivers/net/ethernet/mellanox/mlxsw/switch.ko", "kernel/drivers/clk/clock.ko", "extra/gpu.ko"} {
		files[modules+name] = module(name)
		files[modules+"modules.dep"] += name + ":\n"
	}
	plant(t, root, files)
	check(t, syscall.Mkfifo(root+"/usr/lib/firmware/pipe", 0o644))
	return root
}

func TestANodeFindsWhatWasPacked(t *testing.T) {
	var packed, again bytes.Buffer
	check(t, errors.Join(PackDrivers(&packed, system(t), "9.9"), PackDrivers(&again, system(t), "9.9")))
	if !bytes.Equal(packed.Bytes(), again.Bytes()) || packed.Len()%4 != 0 {
		t.Errorf("equal trees gave %d and %d bytes, which differ or are not aligned", packed.Len(), again.Len())
	}
	root := unpack(t, &packed)
	loader, err := kmod.NewLoader(root)
	check(t, err)
	if got := strings.Join(slices.Sorted(maps.Keys(loader.Modules)), " "); got != "card helper hv_vmbus nbd overlay phy squashfs stick vendor xhci" {
		t.Errorf("packed %s", got)
	}
	var inserted []string
	loader.Insert = func(module []byte, options string) error {
		inserted = append(inserted, string(module)+options)
		return nil
	}
	for _, name := range append(loader.Lookup("pci:v1d2"), "loop", "squashfs") {
		check(t, loader.Load(name))
	}
	if !slices.Equal(inserted, []string{module("kernel/lib/helper.ko.gz"), card + "queues=4", module("kernel/fs/squashfs.ko.zst")}) {
		t.Errorf("inserted %q", inserted)
	}
	var firmware []string
	for _, name := range loader.Modules["card"].Firmware {
		data, err := os.ReadFile(filepath.Join(root, "lib/firmware", name))
		check(t, err)
		firmware = append(firmware, name+"="+string(data))
	}
	if !slices.Equal(firmware, []string{"card/a.bin=new", "card/more-1=one"}) {
		t.Errorf("the firmware is %q", firmware)
	}
}

func TestATreeThatCannotBootIsRefused(t *testing.T) {
	wantError(t, PackDrivers(io.Discard, system(t), "1.0"), "no /lib/modules/1.0/modules.dep", "depmod")
	for file, want := range map[string]string{
		"modules.builtin":         "has no module loop",
		"kernel/fs/overlay.ko":    "overlay.ko is not a kernel module",
		"kernel/lib/helper.ko.gz": "helper.ko.gz",
	} {
		root := system(t)
		check(t, os.WriteFile(filepath.Join(root, modules, file), []byte("damaged"), 0o644))
		wantError(t, PackDrivers(io.Discard, root, "9.9"), want)
	}
}

func TestFindingTheProgram(t *testing.T) {
	own, other := runtime.GOARCH, map[string]string{"amd64": "arm64", "arm64": "amd64"}[runtime.GOARCH]
	beside, onPath := t.TempDir(), t.TempDir()
	t.Setenv("PATH", onPath)
	_, err := findProgram(beside, other)
	wantError(t, err, "GOARCH="+other, "-o "+beside+"/huddle-init-linux-"+other)
	_, err = findProgram(beside, "mips")
	wantError(t, err, "only amd64 and arm64")

	static := object(machines[own], elf.PT_LOAD, "")
	plant(t, onPath, map[string]string{"huddle-init": static, "huddle-init-linux-" + other: static})
	_, err = findProgram(beside, other)
	wantError(t, err, "is not a program for "+other)
	packed, err := Program(own)
	check(t, err)
	archive, err := gzip.NewReader(bytes.NewReader(packed))
	check(t, err)
	if got, err := os.ReadFile(unpack(t, archive) + "/init"); err != nil || string(got) != static {
		t.Errorf("/init is %q: %v", got, err)
	}

	plant(t, beside, map[string]string{"huddle-init": object(machines[own], elf.PT_INTERP, "")})
	_, err = findProgram(beside, own)
	wantError(t, err, "links libc", "CGO_ENABLED=0")
}
