package proc

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

// BenchmarkManyProcesses has 50,000, in chains of 500, on a machine of 512 CPUs.
func BenchmarkManyProcesses(b *testing.B) {
	const count, depth, first = 50_000, 500, 1000
	f, me := newFixture(b), max(os.Geteuid(), 1000)
	own, err := os.ReadFile("/proc/self/status")
	f.must(err)
	status := regexp.MustCompile(`(?m)^Cpus_allowed_list:.*`).ReplaceAllString(string(own), "Cpus_allowed_list:\t0-511")
	status = regexp.MustCompile(`(?m)^Uid:.*`).ReplaceAllString(status, fmt.Sprintf("Uid:\t0\t%d\t0\t0", me))
	for pid := first; pid < first+count; pid++ {
		if pid >= first+depth {
			f.must(os.Symlink(fmt.Sprint(first+pid%depth), fmt.Sprint(f.Root, "/", pid)))
			continue
		}
		f.add(pid, pid-1, me, "solver", "./solver", "--case", strings.Repeat("x", 60))
		f.write(fmt.Sprint(pid, "/status"), status)
		f.must(os.Chown(fmt.Sprint(f.Root, "/", pid), me, -1))
	}
	for name, query := range map[string]Query{"ps": {}, "kill": {Filter: Filter{Names: []string{"solver"}}, Targets: true}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if l, err := f.List(query); len(l.Processes) < count-2*depth {
					b.Fatal(len(l.Processes), err)
				}
			}
		})
	}
	b.Run("top", func(b *testing.B) {
		for b.Loop() {
			if users, err := f.Users(); len(users) != 1 {
				b.Fatal(users, err)
			}
		}
	})
}
