package check

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/inspect"
)

// A machine is its files. An empty one is absent.
type machine map[string]string

const (
	rootMount = "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n"
	homeMount = "2 1 0:9 / /home rw - nfs4 head:/home rw\n"
	port      = "sys/class/infiniband/mlx5_0/ports/1/"
	mountinfo = "proc/self/mountinfo"
	ownFile   = "etc/huddle/check.yaml"
	gpu       = "0, 0, 1, 81920, 30, 60.1, 0, 0, 550.54.15, NVIDIA A100\n"
)

func memory(gibibytes float64) string {
	return fmt.Sprintf("MemTotal: %.0f kB\nMemAvailable: 1 kB\n", gibibytes*(1<<20))
}

func unit(load, active, sub, kind string) string {
	return fmt.Sprintf("Type=%s\nLoadState=%s\nActiveState=%s\nSubState=%s\n", kind, load, active, sub)
}

var sound = machine{
	"proc/sys/kernel/osrelease": "6.1.0", "etc/os-release": `PRETTY_NAME="Debian 12"`, "sys/class/dmi/id/bios_version": "2.4",
	"proc/cpuinfo": "processor\t: 0\nmodel name\t: EPYC 7763\n", "sys/devices/system/cpu/online": "0-63", "proc/meminfo": memory(251.5),
	mountinfo: rootMount + homeMount, "home/x": "x",
	"sys/class/net/eth0/device": "x", "sys/class/net/eth0/operstate": "up", "sys/class/net/eth0/speed": "25000",
	port + "state": "4: ACTIVE", port + "rate": "200 Gb/sec (4X HDR)",
	"sys/bus/pci/devices/0/vendor": "0x10de", "sys/bus/pci/devices/0/class": "0x030200",
	"nvidia-smi": gpu + "1" + gpu[1:], "run/systemd/system": "x", "show": unit("loaded", "active", "running", "simple"),
}

// examine gathers the facts of a sound machine with some changes. Its disks are really the test's, and so are passed over.
func examine(t *testing.T, changes machine) *examination {
	root, files := t.TempDir(), maps.Clone(sound)
	maps.Copy(files, changes)
	files["bin/nvidia-smi"] = "#!/bin/sh\nexec cat " + root + "/nvidia-smi\n"
	files["bin/systemctl"] = "#!/bin/sh\n[ ! -e " + root + "/$1 ] || cat " + root + "/$1\n"
	for name, text := range files {
		if path := filepath.Join(root, name); text != "" {
			if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o755)); err != nil {
				t.Fatal(err)
			}
		}
	}
	t.Setenv("PATH", root+"/bin:/usr/bin:/bin")
	o := Options{Ignore: []string{inspect.Disks}}
	x := o.examination((&inspect.Node{Root: root}).Gather(t.Context(), o.question()))
	x.judge()
	for i := range x.findings {
		x.findings[i].Text = strings.ReplaceAll(x.findings[i].Text, root, "")
	}
	return x
}

func TestEachWayOfBeingWrong(t *testing.T) {
	const expected = "cores: 64\nmemory: 256g\ngpus: 2\nmounts: [/home/]\nlinks: {eth0: 25G, mlx5_0: 200G}\nservices: slurmd\nfailed_units: 0\nignore: [noisy]\n"
	const same = "the same"
	for _, c := range []struct{ file, text, fault, difference string }{
		{"home/y", "y", "", ""},
		{"proc/sys/kernel/osrelease", "6.2.0", "", "kernel: 6.2.0; on 2 others: 6.1.0"},
		{"etc/os-release", "PRETTY_NAME='Rocky 9'", "", "system: Rocky 9; on 2 others: Debian 12"},
		{"sys/class/dmi/id/bios_version", "", "", "bios: none; on 2 others: 2.4"},
		{"proc/cpuinfo", "CPU implementer\t: 0x41\nCPU part\t: 0xd0c\n", "", "cpu: implementer 0x41 part 0xd0c; on 2 others: EPYC 7763"},
		{"sys/devices/system/cpu/online", "0,2-63", "cores: 63, expected 64", "cores: 63; on 2 others: 64"},
		{"sys/devices/system/cpu/online", "", "cores: not examined: open /sys/devices/system/cpu/online: no such file or directory", same},
		{"proc/meminfo", memory(250), "", ""},
		{"proc/meminfo", memory(235.5), "memory: 235.5 GiB, expected 256 GiB", "memory: 235.5 GiB; on 2 others: 251.5 GiB"},
		{mountinfo, rootMount, "mounts: /home is not mounted", "mounts: /home is not mounted; on 2 others: nfs4"},
		{mountinfo, rootMount + homeMount + "3 1 0:7 / /run/user/7 rw - tmpfs tmpfs rw\n4 1 0:5 / /net rw - autofs auto rw\n5 4 0:6 / /net/a rw - nfs a:/ rw\n", "", ""},
		{mountinfo, strings.Replace(rootMount, "sda1 rw", "sda1 ro", 1) + homeMount, "", "mounts: / is ext4 (read-only); on 2 others: ext4"},
		{"sys/class/net/eth0/speed", "1000", "links: eth0 runs at 1 Gb/s, expected 25 Gb/s", "links: eth0 is up at 1 Gb/s; on 2 others: up at 25 Gb/s"},
		{"sys/class/net/eth0/speed", "-1", "links: eth0 not examined: its driver gives no rate", "links: eth0 is up; on 2 others: up at 25 Gb/s"},
		{"sys/class/net/eth0/operstate", "down", "links: eth0 is down", "links: eth0 is not up; on 2 others: up at 25 Gb/s"},
		{"sys/class/net/veth9/operstate", "up", "", ""},
		{port + "rate", "2.5 Gb/sec (1X SDR)", "links: mlx5_0 runs at 2.5 Gb/s, expected 200 Gb/s", "links: mlx5_0/1 is up at 2.5 Gb/s; on 2 others: up at 200 Gb/s"},
		{port + "state", "2: INIT", "links: mlx5_0 is waiting for a subnet manager", "links: mlx5_0/1 is not up; on 2 others: up at 200 Gb/s"},
		{"nvidia-smi", gpu, "gpus: 1, expected 2", "gpus: 1 x NVIDIA A100; on 2 others: 2 x NVIDIA A100"},
		{"nvidia-smi", strings.ReplaceAll(sound["nvidia-smi"], "550", "535"), "", "driver: 535.54.15; on 2 others: 550.54.15"},
		{"nvidia-smi", "No devices were found\n", "gpus: not examined: nvidia-smi lists no GPU: No devices were found", same},
		{"show", unit("loaded", "failed", "failed", "oneshot"), "services: slurmd is failed", ""},
		{"show", unit("loaded", "inactive", "dead", "oneshot"), "", ""},
		{"show", unit("loaded", "activating", "start", "notify"), "", ""},
		{"show", unit("loaded", "activating", "auto-restart", "simple"), "services: slurmd is restarting after it ended", ""},
		{"show", unit("not-found", "inactive", "dead", ""), "services: slurmd is not installed", ""},
		{"run/systemd/system", "", "failed_units: not examined: systemd does not run here; services: not examined: systemd does not run here", ""},
		{"list-units", "a.mount loaded failed failed /a\n", "failed_units: a.mount has failed", "failed_units: a.mount is failed; on 2 others: not failed"},
	} {
		if got := examine(t, machine{ownFile: expected, c.file: c.text}).findings.Error(); got != c.fault {
			t.Errorf("%s is %q: found %q, want %q", c.file, c.text, got, c.fault)
		}
		if c.difference == same {
			c.difference = c.fault
		}
		usual := examine(t, nil)
		nodes := []*examination{examine(t, machine{c.file: c.text}), usual, new(*usual)}
		if compare(nodes); nodes[0].findings.Error() != c.difference || len(nodes[1].findings)+len(nodes[2].findings) > 0 {
			t.Errorf("%s is %q: compared as %q beside %q, want %q", c.file, c.text, nodes[0].findings, nodes[1].findings, c.difference)
		}
	}
	if got := examine(t, machine{ownFile: expected, "list-units": "noisy.service loaded failed failed\n"}).findings; got != nil {
		t.Errorf("an ignored unit gave %q", got)
	}
	if got := examine(t, machine{ownFile: "\ncores: many"}).findings.Error(); !strings.HasPrefix(got, "file: not examined: /etc/huddle/check.yaml:2: cores") {
		t.Errorf("a broken file gave %q", got)
	}
}

func TestDisks(t *testing.T) {
	for want, m := range map[string]inspect.Mount{
		"":                                   {Path: "/home", Used: 100},
		"disks: /tmp is 91% full, limit 90%": {Path: "/tmp", Local: true, Used: 91, Device: "a"},
		"disks: /tmp has used 99% of its inodes, limit 90%": {Path: "/tmp", Local: true, InodesUsed: 99},
		"disks: /data is 51% full, limit 50%":               {Path: "/data", Used: 51},
		"disks: /data is read-only":                         {Path: "/data", ReadOnly: true},
	} {
		mounts := []inspect.Mount{m, {Path: "/image", Local: true, ReadOnly: true, Used: 100}, {Path: "/data", Used: 50, Device: "b"},
			{Path: "/bound", Local: true, Used: 95, Device: cmp.Or(m.Device, "b")}}
		x := Options{Expect: &inspect.Expect{Disks: map[string]int{"all": 90, "/data": 50}}}.examination(inspect.Facts{Mounts: mounts})
		if x.judge(); x.findings.Error() != want {
			t.Errorf("found %q, want %q", x.findings, want)
		}
	}
}

func TestTheClockIsJudgedOnlyWhereTheRoundTripAllows(t *testing.T) {
	const s = time.Second
	for offset, want := range map[inspect.Offset]string{
		{Ahead: s, Doubt: s / 2}:         "",
		{Ahead: 3 * s, Doubt: 3 * s}:     "clock: not examined: the round trip is too long to tell an offset of 2s",
		{Ahead: 0, Doubt: 3 * s}:         "clock: not examined: the round trip is too long to tell an offset of 2s",
		{Ahead: 2512 * time.Millisecond}: "clock: 2.5s ahead of this machine's, limit 2s",
		{Ahead: -time.Hour, Doubt: s}:    "clock: 1h0m0s behind this machine's, limit 2s",
	} {
		x := Options{}.examination(inspect.Facts{})
		x.offset = offset
		if x.judge(); x.findings.Error() != want {
			t.Errorf("%v: found %q, want %q", offset, x.findings, want)
		}
	}
}

func TestOnlyTheMajorityPasses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sorts := rapid.SliceOfN(rapid.IntRange(0, 2), 2, 9).Draw(t, "sorts")
		subject := rapid.SampledFrom([]string{inspect.Kernel, inspect.Memory, inspect.Mounts}).Draw(t, "subject")
		var nodes []*examination
		counts := make([]int, 3)
		for i, sort := range sorts {
			counts[sort]++
			nodes = append(nodes, Options{}.examination(map[string]inspect.Facts{
				inspect.Kernel: {Kernel: fmt.Sprint(sort)},
				inspect.Memory: {Memory: uint64(60+4*sort)<<30 + uint64(i)<<26},
				inspect.Mounts: {Mounts: []inspect.Mount{{Path: "/a", Type: fmt.Sprint(sort)}}[:min(sort, 1)]},
			}[subject]))
		}
		compare(nodes)
		for i, x := range nodes {
			want := []Kind{Split}
			if 2*counts[sorts[i]] > len(sorts) {
				want = nil
			} else if 2*slices.Max(counts) > len(sorts) {
				want = []Kind{Differs}
			}
			if len(x.findings) != len(want) || want != nil && x.findings[0].Kind != want[0] {
				t.Fatalf("node %d has %q, want %v", i, x.findings, want)
			}
		}
	})
}

func TestASlowWayIsNoWrongClock(t *testing.T) {
	const s = time.Second
	for _, c := range []struct {
		ahead time.Duration
		there []time.Duration // how long each question travels
		want  string
	}{
		{0, []time.Duration{0}, ""},
		{0, []time.Duration{9 * s, 0}, ""},
		{-5 * s, []time.Duration{5 * s, 0}, "clock: 5s behind this machine's, limit 2s"},
		{0, slices.Repeat([]time.Duration{9 * s}, 1+clockTries), "clock: not examined: the round trip is too long to tell an offset of 2s"},
	} {
		synctest.Test(t, func(t *testing.T) {
			up, down := net.Pipe()
			root := link.NewPatient(up, up, time.Hour, nil)
			defer up.Close()
			defer root.Close(link.ErrClosed)
			answer := func(_ inspect.Question, send func(any) error) error {
				time.Sleep(c.there[0])
				c.there = c.there[1:]
				arrived := time.Now().Add(c.ahead)
				time.Sleep(10 * s) // the node's own work
				return send(inspect.Facts{Arrived: arrived.UnixNano(), Left: arrived.Add(10 * s).UnixNano()})
			}
			link.NewPatient(down, down, time.Hour, func(stream *link.Stream) {
				go func() { stream.Close(service.Answer(stream, answer)) }()
			})
			stream, err := root.Open(nil)
			if err != nil {
				t.Fatal(err)
			}
			if x, outcome := (Options{}).examine(t.Context(), stream); x == nil || x.findings.Error() != c.want {
				t.Errorf("found %+v, %v, want %q", x, outcome.Err, c.want)
			}
		})
	}
}

// BenchmarkCompare has 10,000 nodes with 40 mounts, of which one is each node's own.
func BenchmarkCompare(b *testing.B) {
	for b.Loop() {
		var nodes []*examination
		for i := range 10_000 {
			facts := inspect.Facts{Kernel: fmt.Sprint("6.", i%7/6), Cores: 64, Memory: uint64(256<<30 + i<<12), Mounts: []inspect.Mount{{Path: fmt.Sprint("/local", i)}}}
			for mount := range 39 {
				facts.Mounts = append(facts.Mounts, inspect.Mount{Path: fmt.Sprint("/data", mount), Type: "nfs"})
			}
			nodes = append(nodes, Options{}.examination(facts))
			nodes[i].judge()
		}
		if compare(nodes); len(nodes[0].findings) != 1 {
			b.Fatal(nodes[0].findings)
		}
	}
}
