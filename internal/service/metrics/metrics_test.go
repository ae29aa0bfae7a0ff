package metrics

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/service/proc"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

// unhurried waits for every errand, however slow this machine is.
var unhurried = timing{patience: time.Hour, limit: time.Hour, gpuLimit: time.Hour}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func collectorOf(root string) *Collector {
	return &Collector{Table: &proc.Table{Root: root + "/proc"}, Sys: root + "/sys", timing: unhurried}
}

// madeUp unpacks testdata/machine.txtar.
func madeUp(t *testing.T) (root string) {
	archive, err := txtar.ParseFile("testdata/machine.txtar")
	check(t, err)
	root = t.TempDir()
	for _, file := range archive.Files {
		path := filepath.Join(root, file.Name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(string(file.Data), "-> "); isLink {
			check(t, os.Symlink(strings.TrimSpace(target), path))
		} else {
			check(t, os.WriteFile(path, file.Data, 0o644))
		}
	}
	return root
}

// A page has values by series, as Prometheus spells them.
type page map[string]float64

// measure takes a reading, which the root must accept.
func measure(t *testing.T, c *Collector) (page, []string) {
	t.Helper()
	var r Reading
	c.read(&r)
	_, err := decodeSeries(encodeSeries(r.Series))
	check(t, err)
	return pageOf(&r), r.Troubles
}

func pageOf(r *Reading) page {
	p := page{}
	for i, s := range r.Series {
		var labels []string
		for _, label := range s.Labels {
			labels = append(labels, fmt.Sprintf("%s=%q", label.Name, label.Value))
		}
		p[strings.TrimSuffix(s.Name+"{"+strings.Join(labels, ",")+"}", "{}")] = r.Values[i]
	}
	return p
}

func (p page) count(prefix string) (n int) {
	for series := range p {
		if strings.HasPrefix(series, prefix) {
			n++
		}
	}
	return n
}

func (p page) has(t *testing.T, want page) {
	t.Helper()
	for series, value := range want {
		if got, found := p[series]; !found || math.Abs(got-value) > math.Abs(value)*1e-12 {
			t.Errorf("%s is %v (found: %v), want %v", series, got, found, value)
		}
	}
}

// exporter starts node_exporter, in a test that is secluded.
func exporter(t *testing.T, flags ...string) (scrape func() page) {
	const address = "127.0.0.1:9100"
	for name := range strings.FieldsSeq("cpu stat loadavg meminfo pressure time timex diskstats filesystem netdev netclass edac hwmon infiniband") {
		flags = append(flags, "--collector."+name)
	}
	sshtest.Background(t, "prometheus-node-exporter", append(flags, "--collector.disable-defaults", "--web.listen-address="+address)...)
	return func() page {
		var response *http.Response
		sshtest.Eventually(t, "node_exporter", func() bool {
			var err error
			response, err = http.Get("http://" + address + "/metrics")
			return err == nil
		})
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		check(t, err)
		p := page{}
		for line := range strings.Lines(string(text)) {
			at := strings.LastIndexByte(line, ' ')
			p[line[:at]] = number(strings.TrimSpace(line[at:]))
		}
		return p
	}
}

func TestMadeUpHardwareAgreesWithNodeExporter(t *testing.T) {
	if sshtest.Need(t, "prometheus-node-exporter"); !sshtest.Secluded(t) {
		return
	}
	root := madeUp(t)
	theirs := exporter(t, "--path.procfs="+root+"/proc", "--path.sysfs="+root+"/sys",
		"--no-collector.netdev.netlink", "--collector.netclass.ignore-invalid-speed")()
	ours, troubles := measure(t, collectorOf(root))
	for series, value := range ours {
		name, _, _ := strings.Cut(series, "{")
		if !strings.HasPrefix(name, "node_") || strings.HasPrefix(name, "node_time") {
			continue
		}
		theirs.has(t, page{series: value})
		if a, b := ours.count(name+"{"), theirs.count(name+"{"); a != b {
			t.Errorf("%s has %d series, and in node_exporter %d", name, a, b)
		}
	}
	ours.has(t, page{`huddle_network_physical{device="eth0"}`: 1, `huddle_network_physical{device="br0"}`: 0})
	for prefix, want := range (page{
		"node_cpu": 16, "node_load": 3, "node_memory": 6, "node_pressure": 5, "node_disk": 28,
		"node_network": 37, "node_edac": 2, "node_hwmon": 8, "node_infiniband": 16,
	}) {
		if got := ours.count(prefix); got != int(want) {
			t.Errorf("%d series of %s, want %v; troubles: %q", got, prefix, want, troubles)
		}
	}
}

func TestThisMachineAgreesWithNodeExporter(t *testing.T) {
	if sshtest.Need(t, "prometheus-node-exporter"); !sshtest.Secluded(t) {
		return
	}
	folder := filepath.Join(t.TempDir(), "a b")
	check(t, os.Mkdir(folder, 0o755))
	mountFor(t, "still", folder, "tmpfs", "size=1m,nr_inodes=50")
	sshtest.WriteTo(t, folder+"/file", strings.Repeat("x", 300_000))
	scrape, c := exporter(t, "--collector.filesystem.mount-points-exclude=^$"), collectorOf("")
	before, _ := measure(t, c)
	theirs := scrape()
	after, _ := measure(t, c)
	compared := page{}
	for series, early := range before {
		value, found := theirs[series]
		late, lasted := after[series]
		starts := func(prefix string) bool { return strings.HasPrefix(series, prefix) }
		switch {
		// Other tests' mounts come and go, and /sys may show another namespace's links.
		case !starts("node_") || !lasted || starts("node_filesystem") && !strings.Contains(series, `"still"`) || !found && starts("node_network"):
		case !found:
			t.Errorf("node_exporter has no %s", series)
		case strings.Contains(series, `"iowait"`) || strings.Contains(series, `"idle"`): // they step back
		case strings.Contains(series, "_total") || slices.ContainsFunc([]string{"node_filesystem", "node_memory_MemTotal", "node_time_seconds"}, starts):
			if compared[series] = value; value < early*(1-1e-12) || value > late*(1+1e-12) {
				t.Errorf("%s went from %v to %v, and in between node_exporter had %v", series, early, late, value)
			}
		}
	}
	if compared.count("node_filesystem") != 7 || compared.count("node_cpu") < 6 || compared.count("node_memory") == 0 {
		t.Errorf("too little was compared: %v", compared)
	}
}

func TestCPUTimeDoesNotSlipBack(t *testing.T) {
	root := madeUp(t)
	c := collectorOf(root)
	for _, step := range []struct{ ticks, want float64 }{{1000, 10}, {998, 10}, {999, 10}, {1001, 10.01}, {5, 0.05}} {
		sshtest.WriteTo(t, root+"/proc/stat", fmt.Sprintf("cpu0 1 1 1 1 %v 1 1 1", step.ticks))
		p, _ := measure(t, c)
		p.has(t, page{`node_cpu_seconds_total{cpu="0",mode="iowait"}`: step.want})
	}
}

func TestSeriesChangeOnlyWithTheMachine(t *testing.T) {
	root := madeUp(t)
	c := collectorOf(root)
	var first, r Reading
	c.read(&first)
	kept := fmt.Sprint(first.Series)
	sshtest.WriteTo(t, root+"/sys/devices/system/edac/mc/mc1/ce_count", "18")
	c.read(&r)
	if errors := pageOf(&r)[`node_edac_correctable_errors_total{controller="1"}`]; errors != 18 || !Same(first.Series, r.Series) {
		t.Errorf("%v errors; the same series: %v", errors, Same(first.Series, r.Series))
	}
	check(t, os.RemoveAll(root+"/sys/class/infiniband"))
	sshtest.WriteTo(t, root+"/proc/net/dev", "new0: 7")
	p, _ := measure(t, c)
	p.has(t, page{`node_network_receive_bytes_total{device="new0"}`: 7})
	if p.count("node_infiniband") > 0 || p.count("node_network_receive") != 1 || fmt.Sprint(first.Series) != kept {
		t.Errorf("series that are gone remain, or an earlier reading was changed: %v", p)
	}
}

func TestAnOddMachineStillReports(t *testing.T) {
	var many, long []string
	for i := range 1500 {
		many = append(many, fmt.Sprintf("veth%d:%s", i, strings.Repeat(" 1", 16)))
		long = append(long, fmt.Sprintf("%d%s: 1", i, strings.Repeat("é", 400)))
	}
	for name, c := range map[string]struct{ file, text, trouble string }{
		"names that are not UTF-8": {"net/dev", "a\xff: 1\na\xfe: 2", ""},
		"a name for no metric":     {"meminfo", "Odd-One: 1 kB\nMemFree: NaN\nno colon", ""},
		"too many series":          {"net/dev", strings.Join(many, "\n"), "too many series"},
		"too much text":            {"net/dev", strings.Join(long, "\n"), "too many series"},
		"a hidden file":            {"diskstats", "", "diskstats: no such file"},
	} {
		root := madeUp(t)
		if sshtest.WriteTo(t, root+"/proc/"+c.file, c.text); c.text == "" {
			check(t, os.Remove(root+"/proc/"+c.file))
		}
		p, troubles := measure(t, collectorOf(root))
		if said := strings.Join(troubles, ""); p.count("node_cpu") != 16 || !strings.Contains(said, c.trouble) || c.trouble == "" && said != "" {
			t.Errorf("%s: %d series, troubles %q", name, len(p), troubles)
		}
	}
}

func TestAHungSensorHidesNothingElse(t *testing.T) {
	root := madeUp(t)
	sensor := root + "/sys/class/hwmon/hwmon1/temp3_input"
	check(t, unix.Mkfifo(sensor, 0o600)) // opening it waits for a writer
	c := collectorOf(root)
	c.timing.patience, c.timing.limit = time.Millisecond, 200*time.Millisecond
	sshtest.Eventually(t, "the hang to be named", func() bool {
		p, troubles := measure(t, c)
		return slices.Equal(troubles, []string{"reading the temperatures hangs"}) && p.count("node_edac") == 2 && p.count("node_hwmon") == 0
	})
	writer, err := os.OpenFile(sensor, os.O_RDWR, 0)
	check(t, err)
	defer writer.Close()
	sshtest.Eventually(t, "the other sensors", func() bool {
		p, _ := measure(t, c)
		return p.count("node_hwmon_temp_celsius") == 3
	})
}

func TestKernelFilesAreReadWithoutAllocating(t *testing.T) {
	k, s := &kernel{root: madeUp(t) + "/proc"}, &sheet{}
	defer k.close()
	all := func(s *sheet) {
		k.pressure(s)
		for _, read := range []func(*sheet) error{k.load, k.cpu, k.memory, k.network} {
			check(t, read(s))
		}
	}
	if n := testing.AllocsPerRun(10, func() { s.fill(all) }); n > 0 || len(s.values) == 0 {
		t.Errorf("%v allocations for %d values", n, len(s.values))
	}
}
