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
	homes := filepath.Join(filepath.Dir(path), "home")
	machines := fmt.Appendf(nil, "nodes:\n  n[1-%d]: {role: compute, address: 10.42.1.1}\n", guests)
	for number := 1; number <= guests; number++ {
		machines = fmt.Appendf(machines, "  n%d: {mac: %q}\n", number, MAC(number))
	}
	if err := writeFiles(path, fmt.Appendf(nil, clusterFile, runtime.GOARCH, homes), machinesFile, machines); err != nil {
		return err
	}
	return os.MkdirAll(homes, 0o755)
}

// writeFiles makes cluster.yaml if there is none, and always the file that it includes.
func writeFiles(path string, first []byte, included string, machines []byte) error {
	folder := filepath.Dir(path)
	text, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if err = os.MkdirAll(folder, 0o755); err == nil {
			err = renameio.WriteFile(path, first, 0o644)
		}
	case err == nil && !bytes.Contains(text, []byte(included)):
		err = fmt.Errorf("%s is not a demo's of this kind: give --dir another folder", path)
	}
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(folder, included), append([]byte("# Each demo writes this anew.\n"), machines...), 0o644)
}
