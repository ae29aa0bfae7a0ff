package metrics

import (
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/service/proc"
)

// A kernel reads the files of /proc, none of which hangs.
type kernel struct {
	files
	root        string
	memoryNames map[string]string // by the line's label
}

var loadNames = []string{"node_load1", "node_load5", "node_load15"}

func (k *kernel) load(s *sheet) error {
	text, err := k.read(k.root, "loadavg")
	line := words(text)
	for _, name := range loadNames {
		s.add(name, line.number())
	}
	return err
}

var cpuModes = []string{"user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal"}

var statNames = map[string]string{
	"intr": "node_intr_total", "ctxt": "node_context_switches_total", "btime": "node_boot_time_seconds",
	"processes": "node_forks_total", "procs_running": "node_procs_running", "procs_blocked": "node_procs_blocked",
}

func (k *kernel) cpu(s *sheet) error {
	const ticksPerSecond, slipSeconds = 100, 3
	text, err := k.read(k.root, "stat")
	for line := range strings.Lines(text) {
		line := words(line)
		first := line.next()
		if core, found := strings.CutPrefix(first, "cpu"); found && core != "" {
			for _, mode := range cpuModes {
				s.addSteady("node_cpu_seconds_total", line.number()/ticksPerSecond, slipSeconds, Label{"cpu", core}, Label{"mode", mode})
			}
		} else if name := statNames[first]; name != "" {
			s.add(name, line.number())
		}
	}
	return err
}

func (k *kernel) memory(s *sheet) error {
	if k.memoryNames == nil {
		k.memoryNames = map[string]string{}
	}
	text, err := k.read(k.root, "meminfo")
	for line := range strings.Lines(text) {
		label, amount, isBytes, valid := proc.MemoryLine(line)
		if !valid {
			continue
		}
		name := k.memoryNames[label]
		if name == "" {
			name = "node_memory_" + strings.ReplaceAll(strings.TrimSuffix(label, ")"), "(", "_")
			if isBytes {
				name += "_bytes"
			}
			k.memoryNames[strings.Clone(label)] = name
		}
		s.add(name, float64(amount))
	}
	return err
}

// pressureFiles has the series for each line of a file.
var pressureFiles = []struct {
	name   string
	series []string
}{
	{"pressure/cpu", []string{"node_pressure_cpu_waiting_seconds_total"}},
	{"pressure/memory", []string{"node_pressure_memory_waiting_seconds_total", "node_pressure_memory_stalled_seconds_total"}},
	{"pressure/io", []string{"node_pressure_io_waiting_seconds_total", "node_pressure_io_stalled_seconds_total"}},
}

// pressure has no error, since many kernels are built or booted without.
func (k *kernel) pressure(s *sheet) {
	for _, file := range pressureFiles {
		text, err := k.read(k.root, file.name)
		if err != nil {
			return
		}
		for _, name := range file.series {
			_, text, _ = strings.Cut(text, "total=")
			microseconds := words(text)
			s.add(name, microseconds.number()/1e6)
		}
	}
}

// diskColumns are those of diskstats. Old kernels have fewer.
var diskColumns = []struct {
	name string
	per  float64
}{
	{"node_disk_reads_completed_total", 1}, {"node_disk_reads_merged_total", 1},
	{"node_disk_read_bytes_total", 1.0 / 512}, {"node_disk_read_time_seconds_total", 1000},
	{"node_disk_writes_completed_total", 1}, {"node_disk_writes_merged_total", 1},
	{"node_disk_written_bytes_total", 1.0 / 512}, {"node_disk_write_time_seconds_total", 1000},
	{"node_disk_io_now", 1}, {"node_disk_io_time_seconds_total", 1000}, {"node_disk_io_time_weighted_seconds_total", 1000},
	{"node_disk_discards_completed_total", 1}, {"node_disk_discards_merged_total", 1},
	{"node_disk_discarded_sectors_total", 1}, {"node_disk_discard_time_seconds_total", 1000},
	{"node_disk_flush_requests_total", 1}, {"node_disk_flush_requests_time_seconds_total", 1000},
}

// noDisk matches partitions, whose work their disks count too, and devices in memory.
var noDisk = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:loop|z?ram|fd|(?:[hsv]|xv)d[a-z]+|(?:nvme\d+n|mmcblk)\d+p)\d+$`)
})

func (k *kernel) disks(s *sheet) error {
	text, err := k.read(k.root, "diskstats")
	for line := range strings.Lines(text) {
		line := words(line)
		if _, _, device := line.next(), line.next(), line.next(); !noDisk().MatchString(device) {
			for _, column := range diskColumns {
				s.add(column.name, line.number()/column.per, Label{"device", device})
			}
		}
	}
	return err
}

var networkColumns = []string{
	"node_network_receive_bytes_total", "node_network_receive_packets_total", "node_network_receive_errs_total",
	"node_network_receive_drop_total", "node_network_receive_fifo_total", "node_network_receive_frame_total",
	"node_network_receive_compressed_total", "node_network_receive_multicast_total",
	"node_network_transmit_bytes_total", "node_network_transmit_packets_total", "node_network_transmit_errs_total",
	"node_network_transmit_drop_total", "node_network_transmit_fifo_total", "node_network_transmit_colls_total",
	"node_network_transmit_carrier_total", "node_network_transmit_compressed_total",
}

func (k *kernel) network(s *sheet) error {
	text, err := k.read(k.root, "net/dev")
	for line := range strings.Lines(text) {
		device, rest, found := strings.Cut(line, ":")
		if device = strings.TrimLeft(device, " "); found && device != "lo" {
			line := words(rest)
			for _, name := range networkColumns {
				s.add(name, line.number(), Label{"device", device})
			}
		}
	}
	return err
}

func readClock(s *sheet) {
	s.add("node_time_seconds", float64(time.Now().UnixMicro())/1e6)
	var clock unix.Timex
	state, err := unix.Adjtimex(&clock) // with no modes it only reads
	if err != nil {
		return
	}
	per := 1e6
	if clock.Status&unix.STA_NANO != 0 {
		per = 1e9
	}
	s.add("node_timex_sync_status", oneIf(state != unix.TIME_ERROR))
	s.add("node_timex_offset_seconds", float64(clock.Offset)/per)
	s.add("node_timex_maxerror_seconds", float64(clock.Maxerror)/1e6)
}
