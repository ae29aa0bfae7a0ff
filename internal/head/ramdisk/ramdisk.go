// Package ramdisk packs a node's initrd, which is two archives end to end: the drivers,
// which are kept with an image, and huddle-init, which is always the head's own. Equal
// input gives equal bytes.
package ramdisk

import (
	"io"
	"path"

	"github.com/cavaliergopher/cpio"
)

// KernelArgs returns what every node has on its kernel's command line. A node's own
// arguments come after them, and so win.
func KernelArgs(arch string) []string {
	args := []string{
		"quiet",     // a serial console takes seconds to print it all
		"panic=30",  // a node has nothing to lose by trying again
		"selinux=0", // the node's files have no labels
	}
	if arch == "amd64" { // elsewhere the firmware names the console
		args = append(args, "console=tty0", "console=ttyS0,115200")
	}
	return args
}

// An archive is a cpio file, as the kernel unpacks them.
type archive struct {
	*cpio.Writer
	folders map[string]bool
}

func newArchive(w io.Writer) archive { return archive{cpio.NewWriter(w), map[string]bool{".": true}} }

func (a archive) add(name string, mode cpio.FileMode, data []byte) error {
	if folder := path.Dir(name); !a.folders[folder] {
		a.folders[folder] = true
		if err := a.add(folder, cpio.TypeDir|0o755, nil); err != nil {
			return err
		}
	}
	if err := a.WriteHeader(&cpio.Header{Name: name, Mode: mode, Size: int64(len(data))}); err != nil {
		return err
	}
	_, err := a.Write(data)
	return err
}
