package metrics

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/service/proc"
)

// collect samples a machine with two cores, whose eth0 is physical.
func collect(t *testing.T, boot string, uptime int, cpu string, bytes map[string]int) Sample {
	root, devices := t.TempDir(), "Inter-|\n face |\n"
	for name, n := range bytes {
		devices += fmt.Sprintf("%s: %d%s %d%[3]s\n", name, n, strings.Repeat(" 0", 7), 2*n)
	}
	for path, text := range map[string]string{
		"proc/sys/kernel/random/boot_id": boot,
		"proc/uptime":                    fmt.Sprint(uptime, ".00 0.00\n"),
		"proc/stat":                      fmt.Sprintf("cpu %s\ncpu0 %[1]s\ncpu1 %[1]s\n", cpu),
		"proc/loadavg":                   "1.50 1.00 0.50 1/99 7\n",
		"proc/meminfo":                   "MemTotal: 1000 kB\nMemFree: 100 kB\nMemAvailable: 750 kB\n",
		"proc/net/dev":                   devices,
		"sys/class/net/eth0/device":      "",
	} {
		path = filepath.Join(root, path)
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(text), 0o644) != nil {
			t.Fatal("cannot write", path)
		}
	}
	sample, err := (&Collector{Table: &proc.Table{Root: root + "/proc"}, Sys: root + "/sys"}).Collect()
	if err != nil {
		t.Fatal(err)
	}
	return sample
}

func TestRates(t *testing.T) {
	type traffic = map[string]int
	const start, later = "1000 0 1000 9000 500 0 0 0 0 0", "1050 10 1020 9250 550 5 5 10 50 0"
	for name, c := range map[string]struct {
		boot          string
		uptime        int
		cpu           string
		before, after traffic
		want          *Rates
	}{
		"bonds count once": {"a", 102, later, traffic{"eth0": 100, "bond0": 100, "lo": 0}, traffic{"eth0": 300, "bond0": 300, "lo": 999}, &Rates{25, 100, 200}},
		"a container":      {"a", 102, later, traffic{"veth": 100, "lo": 0}, traffic{"veth": 300, "lo": 999}, &Rates{25, 100, 200}},
		"a driver reloads": {"a", 102, later, traffic{"eth0": 1 << 40}, traffic{"eth0": 5}, &Rates{25, 0, 0}},
		"a new interface":  {"a", 102, later, traffic{}, traffic{"eth0": 1 << 40}, &Rates{25, 0, 0}},
		"a reboot":         {"b", 102, later, traffic{"eth0": 100}, traffic{"eth0": 1 << 40}, nil},
		"uptime went back": {"a", 5, later, nil, nil, nil},
		"no time passed":   {"a", 100, start, nil, nil, nil},
		"CPU was reset":    {"a", 102, "9000 0 0 10 0 0 0 0 0 0", nil, nil, nil},
	} {
		before := collect(t, "a", 100, start, c.before)
		got := collect(t, c.boot, c.uptime, c.cpu, c.after).Since(before)
		if got != nil {
			got.CPU = math.Round(got.CPU*1e6) / 1e6
		}
		if fmt.Sprint(got) != fmt.Sprint(c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
		if before.Cores != 2 || before.Load[0] != 1.5 || before.MemoryPercent() != 25 {
			t.Errorf("%s: %+v", name, before)
		}
	}
}
