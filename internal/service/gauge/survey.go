package gauge

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/huddle-hpc/huddle/internal/service/proc"
)

func survey(root fs.FS) (Reply, error) {
	boot, _ := fs.ReadFile(root, "proc/sys/kernel/random/boot_id") // without it, a node counts as its own machine
	memory, err := spareMemory(root)
	return Reply{Machine: strings.TrimSpace(string(boot)), Memory: memory}, err
}

// spareMemory is what this process can take without swapping, and within the limits of
// its control groups, such as a batch job's.
func spareMemory(root fs.FS) (int64, error) {
	text, err := fs.ReadFile(root, "proc/meminfo")
	if err != nil {
		return 0, err
	}
	memory, err := proc.MemoryIn(string(text))
	if err != nil {
		return 0, err
	}
	spare := int64(memory.Available)
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		top, limits, usage, cache := "sys/fs/cgroup", []string{"memory.max", "memory.high"}, "memory.current", "inactive_file"
		switch {
		case len(fields) < 3:
			continue
		case slices.Contains(strings.Split(fields[1], ","), "memory"):
			top, limits, usage, cache = top+"/memory", []string{"memory.limit_in_bytes"}, "memory.usage_in_bytes", "total_inactive_file"
		case fields[1] != "":
			continue
		}
		for group := path.Join(top, path.Clean("/"+fields[2])); len(group) >= len(top); group = path.Dir(group) {
			used, _ := number(root, group+"/"+usage, "")
			idle, _ := number(root, group+"/memory.stat", cache+" ")
			for _, name := range limits {
				if limit, limited := number(root, group+"/"+name, ""); limited {
					spare = min(spare, max(0, limit-max(0, used-idle)))
				}
			}
		}
	}
	return spare, nil
}

// number reads the word that follows a label at the start of a line.
func number(root fs.FS, file, label string) (int64, bool) {
	text, _ := fs.ReadFile(root, file)
	_, after, _ := strings.Cut("\n"+string(text), "\n"+label)
	for word := range strings.FieldsSeq(after) {
		value, err := strconv.ParseInt(word, 10, 64)
		return value, err == nil
	}
	return 0, false
}
