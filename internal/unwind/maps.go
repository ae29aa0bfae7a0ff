package unwind

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// A Mapping is the addresses that a file takes in a process.
type Mapping struct {
	Path       string
	Start, End uint64
}

// Mappings lists a process's files in the order of their addresses, or none if they
// cannot be read.
func Mappings(pid int) (mappings []Mapping) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	for line := range strings.Lines(string(text)) {
		fields := strings.SplitN(line, " ", 6)
		if len(fields) < 6 {
			continue
		}
		from, to, _ := strings.Cut(fields[0], "-")
		m := Mapping{Path: strings.TrimSuffix(strings.TrimSpace(fields[5]), " (deleted)")}
		m.Start, _ = strconv.ParseUint(from, 16, 64)
		m.End, _ = strconv.ParseUint(to, 16, 64)
		if last := len(mappings) - 1; last >= 0 && mappings[last].Path == m.Path {
			mappings[last].End = m.End
		} else if m.Path != "" {
			mappings = append(mappings, m)
		}
	}
	return mappings
}
