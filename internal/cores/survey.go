package cores

import (
	"errors"
	"fmt"
	"path"
	"strings"
)

// Survey is a script for /bin/sh that describes a machine to [Count].
const Survey = `grep ^Cpus_allowed_list: /proc/self/status
cd /sys/devices/system/cpu || exit
grep -s . /dev/null cpu[0-9]*/topology/thread_siblings_list cpu[0-9]*/topology/physical_package_id
printf '%s\n' cpu[0-9]*/node[0-9]*
`

// maxCPUs is what an affinity mask holds.
const maxCPUs = 1024

// Count returns how many parts at a level have CPUs that may be used, from what Survey printed.
func Count(survey string, level Level) (int, error) {
	var allowed []int
	facts := map[string]string{}
	for line := range strings.Lines(survey) {
		switch name, value, _ := strings.Cut(strings.TrimSpace(line), ":"); {
		case name == "Cpus_allowed_list":
			allowed = parseList(strings.TrimSpace(value))
		case value == "":
			facts[path.Dir(name)+"/node"] = path.Base(name)
		default:
			facts[name] = value
		}
	}
	if allowed == nil {
		return 0, errors.New("it did not tell which CPUs may be used")
	}
	return len(describe(allowed, func(name string) string { return facts[name] }).split(level)), nil
}

// parseList reads a list such as 0-3,8, which rises. It returns nil if that is malformed.
func parseList(list string) (cpus []int) {
	next := 0
	for item := range strings.SplitSeq(list, ",") {
		first, last := -1, -1
		if n, _ := fmt.Sscanf(item, "%d-%d", &first, &last); n == 1 {
			last = first
		}
		if first < next || last < first || last >= maxCPUs {
			return nil
		}
		for next = first; next <= last; next++ {
			cpus = append(cpus, next)
		}
	}
	return cpus
}
