package proc

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/prometheus/procfs"
)

// BootID changes each time the machine starts. It is empty where it is hidden.
func (t *Table) BootID() string {
	id, _ := os.ReadFile(filepath.Join(t.Root, "sys/kernel/random/boot_id"))
	return strings.TrimSpace(string(id))
}

// Uptime is in seconds, and is not affected by setting the clock.
func (t *Table) Uptime() (seconds float64, err error) {
	text, err := os.ReadFile(filepath.Join(t.Root, "uptime"))
	if err == nil {
		_, err = fmt.Sscan(string(text), &seconds)
	}
	return seconds, err
}

// space has the host's name too, since clones of a running machine share a boot id.
func (t *Table) space() string {
	host, _ := os.Hostname()
	namespace, _ := os.Readlink(filepath.Join(t.Root, "self/ns/pid"))
	return host + " " + t.BootID() + " " + namespace
}

// Memory is in bytes: MemTotal and MemAvailable.
type Memory struct{ Total, Available uint64 }

// Memory reads how much the machine has.
func (t *Table) Memory() (Memory, error) {
	fs, err := procfs.NewFS(t.Root)
	if err != nil {
		return Memory{}, err
	}
	info, err := fs.Meminfo()
	if err != nil {
		return Memory{}, err
	}
	if info.MemTotalBytes == nil || info.MemAvailableBytes == nil {
		return Memory{}, errors.New("meminfo lacks MemTotal or MemAvailable")
	}
	return Memory{*info.MemTotalBytes, *info.MemAvailableBytes}, nil
}
