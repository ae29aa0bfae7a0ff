package monitor

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/head/monitor/gauges"
	"github.com/huddle-hpc/huddle/internal/service/metrics"
)

// reading takes lines of a name, any labels as NAME=VALUE, and a value.
func reading(boot string, uptime float64, text string) *metrics.Reading {
	r := &metrics.Reading{Boot: boot, Uptime: uptime}
	for line := range strings.Lines(strings.TrimSpace(text)) {
		words := strings.Fields(line)
		s := metrics.Series{Name: words[0], Counter: strings.HasSuffix(words[0], "_total")}
		for _, label := range words[1 : len(words)-1] {
			name, value, _ := strings.Cut(label, "=")
			s.Labels = append(s.Labels, metrics.Label{Name: name, Value: value})
		}
		value, _ := strconv.ParseFloat(words[len(words)-1], 64)
		r.Series, r.Values = append(r.Series, s), append(r.Values, value)
	}
	return r
}

func derived(readings ...*metrics.Reading) string {
	var d deriver
	var words []string
	for _, r := range readings {
		words = nil
		for _, g := range d.derive(r).Gauges.Append(nil) {
			if g.Name != "uptime" {
				words = append(words, fmt.Sprintf("%s:%s=%.4g", g.Name, g.Item, g.Value))
			}
		}
	}
	return strings.Join(words, " ")
}

func TestEveryGaugeHasItsRule(t *testing.T) {
	names := slices.Sorted(slices.Values(gauges.List()[1:])) // uptime needs none
	if ruled := slices.Sorted(maps.Keys(rules)); !slices.Equal(names, ruled) {
		t.Errorf("gauges %v, rules %v", names, ruled)
	}
}

func TestNoResetMakesASpike(t *testing.T) {
	counters := func(user, idle, bytes, clock float64) string {
		return fmt.Sprintf(`node_cpu_seconds_total cpu=0 mode=user %v
			node_cpu_seconds_total cpu=0 mode=idle %v
			node_network_receive_bytes_total device=eth0 %v
			node_time_seconds %v`, user, idle, bytes, clock)
	}
	const usual = "cpu_used:=20 net_received:eth0=100"
	before := reading("a", 100, counters(50, 50, 1000, 2e9))
	for name, c := range map[string]struct {
		now  *metrics.Reading
		want string
	}{
		"nothing amiss":             {reading("a", 105, counters(51, 54, 1500, 2e9+5)), usual},
		"the clock is set back":     {reading("a", 105, counters(51, 54, 1500, 0)), usual},
		"the clock is set ahead":    {reading("a", 105, counters(51, 54, 1500, 4e9)), usual},
		"a reboot":                  {reading("b", 5, counters(1, 4, 10, 2e9)), ""},
		"a reboot, long ago":        {reading("b", 101, counters(99, 51, 1e15, 2e9)), ""},
		"a reboot with the same id": {reading("a", 5, counters(99, 51, 1e15, 2e9)), ""},
		"no time passed":            {reading("a", 100.01, counters(50.01, 50, 1e6, 2e9)), ""},
		"a driver reloads":          {reading("a", 105, counters(51, 54, 7, 2e9)), "cpu_used:=20"},
		"idle time goes back":       {reading("a", 105, counters(51, 3, 1500, 2e9)), "net_received:eth0=100"},
		"a new interface":           {reading("a", 105, "node_network_receive_bytes_total device=eth1 1e15\n"+counters(51, 54, 1500, 2e9)), usual},
	} {
		if got := derived(before, c.now); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestGauges(t *testing.T) {
	const text = `node_memory_MemTotal_bytes 1000
		node_memory_MemAvailable_bytes 750
		node_memory_SwapTotal_bytes 0
		node_memory_SwapFree_bytes 0
		node_edac_uncorrectable_errors_total controller=0 1
		node_edac_uncorrectable_errors_total controller=1 2
		node_pressure_io_waiting_seconds_total COUNT
		node_hwmon_temp_celsius sensor=a 61
		node_hwmon_temp_celsius sensor=b 40
		node_hwmon_temp_celsius sensor=unconnected 127
		node_filesystem_size_bytes mountpoint=/ 100
		node_filesystem_free_bytes mountpoint=/ 5
		node_filesystem_avail_bytes mountpoint=/ 0
		node_filesystem_size_bytes mountpoint=/image 100
		node_filesystem_free_bytes mountpoint=/image 0
		node_filesystem_avail_bytes mountpoint=/image 0
		node_filesystem_readonly mountpoint=/image 1
		node_filesystem_readonly mountpoint=/home 0
		huddle_filesystem_hung mountpoint=/home 1
		node_disk_read_bytes_total device=sda COUNT
		node_disk_read_bytes_total device=dm-0 COUNT
		node_network_transmit_bytes_total device=bond0 COUNT
		node_network_transmit_bytes_total device=eth0 COUNT
		huddle_network_physical device=bond0 0
		huddle_network_physical device=eth0 1
		node_infiniband_port_data_received_bytes_total device=mlx5_0 port=1 COUNT
		huddle_infiniband_read_time_seconds device=mlx5_0 port=1 COUNT
		huddle_gpu_utilization_ratio gpu=0 0.5
		huddle_gpu_memory_used_bytes gpu=0 1
		huddle_gpu_memory_size_bytes gpu=0 4`
	const want = "memory_used:=25 memory_errors:=3 pressure_io:=40 temperature:=61 disk_used:/=100 mount_hung:/home=1 " +
		"disk_read:sda=0.4 net_sent:eth0=0.4 ib_received:mlx5_0:1=1 gpu_used:0=50 gpu_memory_used:0=25"
	if got := derived(reading("a", 1, strings.ReplaceAll(text, "COUNT", "1")), reading("a", 6, strings.ReplaceAll(text, "COUNT", "3"))); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAMultipathDiskCountsOnce(t *testing.T) {
	at := func(uptime float64) *metrics.Reading {
		var text strings.Builder
		for device := range strings.FieldsSeq("nvme0n1 nvme0c0n1 nvme0c1n1 nvme2n1") {
			fmt.Fprintf(&text, "node_disk_read_bytes_total device=%s %v\n", device, uptime)
		}
		return reading("a", uptime, text.String())
	}
	if got := derived(at(1), at(6)); got != "disk_read:nvme0c0n1=1 disk_read:nvme0c1n1=1 disk_read:nvme2n1=1" {
		t.Error(got)
	}
}

func TestItemsAreBounded(t *testing.T) {
	var text strings.Builder
	for i := range metrics.MaxSeries {
		fmt.Fprintf(&text, "huddle_filesystem_hung mountpoint=/%d 0\n", i)
	}
	if got := strings.Count(derived(reading("a", 1, text.String())), "mount_hung"); got != mostItems {
		t.Errorf("%d gauges", got)
	}
}

func TestAPortThatAnswersLateMakesNoZeroAndNoSpike(t *testing.T) {
	at := func(uptime, read float64) *metrics.Reading {
		return reading("a", uptime, fmt.Sprintf(`node_infiniband_port_data_received_bytes_total device=a port=1 %v
			huddle_infiniband_read_time_seconds device=a port=1 %v`, 100*read, read))
	}
	if repeated, next := derived(at(5, 5), at(10, 5)), derived(at(10, 5), at(15, 15)); repeated != "" || next != "ib_received:a:1=100" {
		t.Errorf("%q, and then %q", repeated, next)
	}
}

func TestAnUptimeThatCouldNotBeReadIsNoZero(t *testing.T) {
	const sent = "node_network_transmit_bytes_total device=eth0 "
	var d deriver
	if unread, next := d.derive(reading("a", 0, sent+"1")).Gauges.Append(nil), d.derive(reading("a", 1e6, sent+"501")).Gauges.Append(nil); len(unread) > 0 || len(next) != 1 {
		t.Error(unread, next)
	}
}

func TestNodesShareAMenuOnlyIfTheirLinksAreAlike(t *testing.T) {
	a := reading("a", 1, "huddle_network_physical device=eth0 1")
	same, other := *a, *a
	other.Values = []float64{0}
	if first := sharedMenu(a); first != sharedMenu(&same) || first == sharedMenu(&other) {
		t.Error("they do not")
	}
}

func TestFailedMountsAreNamed(t *testing.T) {
	s := new(deriver).derive(reading("a", 1, "huddle_filesystem_failed mountpoint=/ 0\nhuddle_filesystem_failed mountpoint=/data 1"))
	if !slices.Equal(s.FailedMounts, []string{"/data"}) {
		t.Error(s.FailedMounts)
	}
}

// BenchmarkDerive has 512 each of CPUs, mounts and interfaces.
func BenchmarkDerive(b *testing.B) {
	var text strings.Builder
	for i := range 512 {
		for mode := range strings.FieldsSeq("user nice system idle iowait irq softirq steal") {
			fmt.Fprintf(&text, "%s cpu=%d mode=%s 1\n", cpu, i, mode)
		}
		for name := range strings.FieldsSeq("size_bytes free_bytes avail_bytes files files_free") {
			fmt.Fprintf(&text, "node_filesystem_%s mountpoint=/%d 1\n", name, i)
		}
		fmt.Fprintf(&text, "node_network_receive_bytes_total device=v%d 1\n", i)
	}
	var d deriver
	for r := reading("a", 1, text.String()); b.Loop(); {
		next := *d.derive(r).reading
		next.Uptime += 5
		r = &next
	}
}
