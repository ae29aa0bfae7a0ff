package proc

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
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
	text, err := os.ReadFile(filepath.Join(t.Root, "meminfo"))
	if err != nil {
		return Memory{}, err
	}
	return MemoryIn(string(text))
}

// MemoryIn reads the text of meminfo.
func MemoryIn(text string) (m Memory, _ error) {
	missing := map[string]*uint64{"MemTotal": &m.Total, "MemAvailable": &m.Available}
	for line := range strings.Lines(text) {
		if label, amount, _, valid := MemoryLine(line); valid && missing[label] != nil {
			*missing[label] = amount
			delete(missing, label)
		}
	}
	if len(missing) > 0 {
		return Memory{}, errors.New("/proc/meminfo lacks MemTotal or MemAvailable")
	}
	return m, nil
}

// MemoryLine reads a line of meminfo, or of a process's status. An amount is in bytes, or else is a count.
func MemoryLine(line string) (label string, amount uint64, isBytes, valid bool) {
	label, rest, _ := strings.Cut(line, ":")
	digits, isBytes := strings.CutSuffix(strings.TrimSpace(rest), " kB")
	amount, err := strconv.ParseUint(digits, 10, 54)
	if isBytes {
		amount <<= 10
	}
	return label, amount, isBytes, err == nil
}
