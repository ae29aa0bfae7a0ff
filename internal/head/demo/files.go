package demo

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/google/renameio/v2"
)

// MaxGuests is the most that one demo boots.
const MaxGuests = 250

const machinesFile = "demo-machines.yaml"

const clusterFile = `# A cluster of QEMU guests. Edit this, and run "huddle-head apply".
version: 1
name: demo
include: [` + machinesFile + `]

head:
  name: head
  interface: ` + Switch + `
  address: 10.42.0.1
  homes: %[2]q

networks:
  boot: {range: 10.42.0.0/16}

images:
  default:
    debian: bookworm
    arch: %[1]s
    kernel: linux-image-cloud-%[1]s   # small, and enough for QEMU

defaults:
  image: default
  kernel_args: [no_timer_check]   # an emulated timer can fail it on a busy machine

roles:
  compute:
    files:
      /etc/motd: {content: "A diskless Huddle node\n"}
`

// MAC returns the address of the guest of a number.
func MAC(number int) string { return fmt.Sprintf("52:54:00:42:00:%02x", number) }

// WriteConfig describes guests n1 and up in a folder. It keeps the edits of an earlier demo there.
func WriteConfig(path string, guests int) error {
	folder := filepath.Dir(path)
	homes := filepath.Join(folder, "home")
	text, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if err = os.MkdirAll(homes, 0o755); err == nil {
			err = renameio.WriteFile(path, fmt.Appendf(nil, clusterFile, runtime.GOARCH, homes), 0o644)
		}
	case err == nil && !bytes.Contains(text, []byte(machinesFile)):
		err = fmt.Errorf("%s is not a demo's: give --dir another folder", path)
	}
	if err != nil {
		return err
	}
	text = fmt.Appendf(nil, "# Each demo writes this anew.\nnodes:\n  n[1-%d]: {role: compute, address: 10.42.1.1}\n", guests)
	for number := 1; number <= guests; number++ {
		text = fmt.Appendf(text, "  n%d: {mac: %q}\n", number, MAC(number))
	}
	return renameio.WriteFile(filepath.Join(folder, machinesFile), text, 0o644)
}
