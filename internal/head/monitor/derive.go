package monitor

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/monitor/gauges"
	"github.com/huddle-hpc/huddle/internal/service/metrics"
)

const (
	// mostItems bounds the items of one gauge on a node.
	mostItems = 256
	// Readings that are closer than shortestSpan, in seconds, give no rates worth having.
	shortestSpan = 0.4
)

// places are indexes of a reading's values.
type places []uint16

// A span is two readings of the same series. Where the earlier has no value, it has NaN.
// Whatever cannot be known comes out as NaN too.
type span struct {
	before, now []float64
	seconds     float64
	uptime      float64
}

func (s *span) sum(at places) (sum float64) {
	if len(at) == 0 {
		return math.NaN()
	}
	for _, i := range at {
		sum += s.now[i]
	}
	return sum
}

// rate leaves out counters that are new, or have gone back a little, as iowait does.
func (s *span) rate(at places) float64 {
	sum, known := 0.0, false
	if s.before != nil {
		for _, i := range at {
			if step := s.now[i] - s.before[i]; step >= 0 {
				sum, known = sum+step, true
			} else if step < -s.seconds {
				return math.NaN()
			}
		}
	}
	if !known {
		return math.NaN()
	}
	return sum / s.seconds
}

// A formula makes a gauge from the places of each of its inputs.
type formula func(s *span, in []places) float64

func percent(part, whole float64) float64 {
	if whole <= 0 {
		return math.NaN()
	}
	return min(max(100*part/whole, 0), 100)
}

func total(s *span, in []places) float64     { return s.sum(in[0]) }
func perSecond(s *span, in []places) float64 { return s.rate(in[0]) }
func ratio(s *span, in []places) float64     { return percent(s.sum(in[0]), 1) }
func share(s *span, in []places) float64     { return percent(s.sum(in[0]), s.sum(in[1])) }
func notFree(s *span, in []places) float64   { return 100 - share(s, in) }
func ofTheTime(s *span, in []places) float64 { return percent(s.rate(in[0]), 1) }
func ofAllCPUs(s *span, in []places) float64 { return percent(s.rate(in[0]), s.rate(in[1])) }
func notIdle(s *span, in []places) float64   { return 100 - ofAllCPUs(s, in) }

// uptime is zero if the node could not read it.
func uptime(s *span, _ []places) float64 {
	if s.uptime <= 0 {
		return math.NaN()
	}
	return s.uptime
}

// perOwnSecond is for counters that are read aside, and so may be older than the reading.
// Its second input is the time at which they were read.
func perOwnSecond(s *span, in []places) float64 {
	if pace := s.rate(in[1]); pace*s.seconds >= shortestSpan {
		return s.rate(in[0]) / pace
	}
	return math.NaN()
}

// asDF counts root's reserve as neither used nor free.
func asDF(s *span, in []places) float64 {
	used := s.sum(in[0]) - s.sum(in[1])
	return percent(used, used+s.sum(in[2]))
}

// writable leaves out a mount that is read-only, as an image is, and so is full by design.
func writable(f formula) formula {
	return func(s *span, in []places) float64 {
		if s.sum(in[len(in)-1]) > 0 {
			return math.NaN()
		}
		return f(s, in)
	}
}

// hottest leaves out what a sensor says when nothing is connected to it.
func hottest(s *span, in []places) float64 {
	most := math.NaN()
	for _, i := range in[0] {
		if t := s.now[i]; t > -100 && t < 127 && (t > most || math.IsNaN(most)) {
			most = t
		}
	}
	return most
}

// A rule's inputs each name some series. One may be followed by a colon and a CPU's mode.
type rule struct {
	formula formula
	inputs  []string
}

func from(f formula, inputs ...string) rule { return rule{f, inputs} }

const (
	cpu       = "node_cpu_seconds_total"
	portClock = "huddle_infiniband_read_time_seconds"
)

var rules = map[string]rule{
	"cpu_used":         from(notIdle, cpu+":idle "+cpu+":iowait", cpu),
	"cpu_iowait":       from(ofAllCPUs, cpu+":iowait", cpu),
	"load":             from(total, "node_load1"),
	"memory_used":      from(notFree, "node_memory_MemAvailable_bytes", "node_memory_MemTotal_bytes"),
	"swap_used":        from(notFree, "node_memory_SwapFree_bytes", "node_memory_SwapTotal_bytes"),
	"memory_errors":    from(total, "node_edac_uncorrectable_errors_total"),
	"memory_corrected": from(total, "node_edac_correctable_errors_total"),
	"pressure_cpu":     from(ofTheTime, "node_pressure_cpu_waiting_seconds_total"),
	"pressure_memory":  from(ofTheTime, "node_pressure_memory_waiting_seconds_total"),
	"pressure_io":      from(ofTheTime, "node_pressure_io_waiting_seconds_total"),
	"temperature":      from(hottest, "node_hwmon_temp_celsius"),
	"disk_used":        from(writable(asDF), "node_filesystem_size_bytes", "node_filesystem_free_bytes", "node_filesystem_avail_bytes", "node_filesystem_readonly"),
	"inodes_used":      from(writable(notFree), "node_filesystem_files_free", "node_filesystem_files", "node_filesystem_readonly"),
	"mount_hung":       from(total, "huddle_filesystem_hung"),
	"disk_read":        from(perSecond, "node_disk_read_bytes_total"),
	"disk_written":     from(perSecond, "node_disk_written_bytes_total"),
	"net_received":     from(perSecond, "node_network_receive_bytes_total"),
	"net_sent":         from(perSecond, "node_network_transmit_bytes_total"),
	"net_errors":       from(perSecond, "node_network_receive_errs_total node_network_transmit_errs_total"),
	"ib_received":      from(perOwnSecond, "node_infiniband_port_data_received_bytes_total", portClock),
	"ib_sent":          from(perOwnSecond, "node_infiniband_port_data_transmitted_bytes_total", portClock),
	"ib_errors":        from(perOwnSecond, "node_infiniband_port_errors_received_total node_infiniband_symbol_error_total node_infiniband_link_downed_total", portClock),
	"gpu_used":         from(ratio, "huddle_gpu_utilization_ratio"),
	"gpu_memory_used":  from(share, "huddle_gpu_memory_used_bytes", "huddle_gpu_memory_size_bytes"),
	"gpu_temperature":  from(total, "huddle_gpu_temperature_celsius"),
	"gpu_power":        from(total, "huddle_gpu_power_watts"),
	"gpu_errors":       from(total, "huddle_gpu_uncorrectable_errors_total"),
}

// A recipe is a rule applied to one item of a node.
type recipe struct {
	formula formula
	inputs  []places
}

// A menu is the gauges that some series give, each with its recipe.
type menu struct {
	gauges  []Gauge
	recipes []recipe
	failed  places // of the series that say whether a mount has
}

// A deriver turns one node's readings into gauges.
type deriver struct {
	last *metrics.Reading
	menu *menu
	span span
}

func (d *deriver) derive(r *metrics.Reading) *Snapshot {
	last := d.last
	if d.last = r; last == nil || !metrics.Same(last.Series, r.Series) {
		d.menu = sharedMenu(r)
	}
	d.span = span{now: r.Values, uptime: r.Uptime}
	if last != nil && last.Boot == r.Boot && last.Uptime > 0 && r.Uptime-last.Uptime >= shortestSpan {
		d.span.before, d.span.seconds = aligned(last, r.Series), r.Uptime-last.Uptime
	}
	values := make([]float64, len(d.menu.recipes))
	for i, each := range d.menu.recipes {
		if values[i] = each.formula(&d.span, each.inputs); math.Abs(values[i]) > math.MaxFloat32 {
			values[i] = math.NaN()
		}
	}
	d.span.before = nil // it is about to be used again
	s := &Snapshot{Time: time.Now(), Gauges: gauges.NewSet(d.menu.gauges, values), Troubles: r.Troubles, reading: r}
	for _, i := range d.menu.failed {
		if r.Values[i] > 0 {
			s.FailedMounts = append(s.FailedMounts, r.Series[i].Label("mountpoint"))
		}
	}
	return s
}

// aligned returns a reading's values for other series, so that a new mount costs no rate.
func aligned(r *metrics.Reading, series []metrics.Series) []float64 {
	if metrics.Same(r.Series, series) {
		return r.Values
	}
	key := func(s metrics.Series) string { return string(appendLabels([]byte(s.Name), s.Labels)) }
	known := make(map[string]float64, len(r.Series))
	for i, s := range r.Series {
		known[key(s)] = r.Values[i]
	}
	values := make([]float64, len(series))
	for i, s := range series {
		var found bool
		if values[i], found = known[key(s)]; !found {
			values[i] = math.NaN()
		}
	}
	return values
}

// A build is all that a menu depends on.
type build struct {
	series   *metrics.Series
	physical string
}

var menus metrics.Pool[build, menu]

// sharedMenu gives nodes that are alike one copy.
func sharedMenu(r *metrics.Reading) *menu {
	var key build
	var physical []string
	for i, s := range r.Series {
		if key.series = &r.Series[0]; s.Name == "huddle_network_physical" && r.Values[i] > 0 {
			physical = append(physical, s.Label("device"))
		}
	}
	key.physical = fmt.Sprintf("%q", physical)
	if known := menus.Find(key); known != nil {
		return known
	}
	return menus.Share(key, menuFor(r, physical))
}

func menuFor(r *metrics.Reading, physical []string) menu {
	named := map[string]places{}
	for i, s := range r.Series {
		named[s.Name] = append(named[s.Name], uint16(i))
		if s.Name == cpu {
			mode := cpu + ":" + s.Label("mode")
			named[mode] = append(named[mode], uint16(i))
		}
	}
	m := menu{[]Gauge{{Name: "uptime"}}, []recipe{{formula: uptime}}, named["huddle_filesystem_failed"]}
	multipath := multipathDisks(r.Series)
	for _, kind := range Names {
		rule, items := rules[kind.Name], map[string]int{}
		for input, names := range rule.inputs {
			for name := range strings.FieldsSeq(names) {
				for _, i := range named[name] {
					item, counts := itemOf(kind.Item, r.Series[i], physical, multipath)
					at, known := items[item]
					if !known && counts && len(items) < mostItems {
						at, known, items[item] = len(m.gauges), true, len(m.gauges)
						m.gauges = append(m.gauges, Gauge{Name: kind.Name, Item: item, Shared: isShared(r.Series[i])})
						m.recipes = append(m.recipes, recipe{rule.formula, make([]places, len(rule.inputs))})
					}
					if known {
						m.recipes[at].inputs[input] = append(m.recipes[at].inputs[input], i)
					}
				}
			}
		}
	}
	return m
}

// localTypes are file systems that only one machine has mounted. Of the other sort there are too many to list.
var localTypes = strings.Fields("ext2 ext3 ext4 xfs btrfs zfs f2fs bcachefs jfs vfat exfat tmpfs ramfs rootfs overlay")

func isShared(s metrics.Series) bool {
	kind := s.Label("fstype")
	return kind != "" && !slices.Contains(localTypes, kind)
}

var nvmePath = regexp.MustCompile(`^(nvme\d+)c\d+(n\d+)$`)

// multipathDisks finds each such as nvme0n1 that has a path such as nvme0c1n1. Every kernel
// counts the bytes at the path, and only newer ones at the disk too.
func multipathDisks(series []metrics.Series) map[string]bool {
	disks := map[string]bool{}
	for _, s := range series {
		if s.Name != "node_disk_read_bytes_total" {
			continue
		} else if parts := nvmePath.FindStringSubmatch(s.Label("device")); parts != nil {
			disks[parts[1]+parts[2]] = true
		}
	}
	return disks
}

// itemOf does not count the devices that are built on others, which have the same bytes again.
func itemOf(sort string, s metrics.Series, physical []string, multipath map[string]bool) (item string, counts bool) {
	device := s.Label("device")
	switch sort {
	case "mount":
		return s.Label("mountpoint"), true
	case "device":
		return device, !strings.HasPrefix(device, "dm-") && !strings.HasPrefix(device, "md") && !multipath[device]
	case "interface":
		return device, slices.Contains(physical, device) || len(physical) == 0 && device != "lo"
	case "port":
		return device + ":" + s.Label("port"), true
	case "GPU":
		return s.Label("gpu"), true
	}
	return "", true
}
