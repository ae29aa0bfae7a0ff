package metrics

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A survey is what was found of one kind of device in /sys.
type survey struct {
	files
	sys     string
	made    time.Time
	fixed   sheet // what seldom changes, and is only read by the survey
	sources []source
}

// A source is a file that is read each time.
type source struct {
	file, name string
	parse      func(text string) float64
	labels     []Label
}

// times parses the number that a text begins with, as in "4: ACTIVE" or "56 Gb/sec".
func times(factor float64) func(string) float64 {
	return func(text string) float64 {
		line := words(text)
		return number(strings.TrimSuffix(line.next(), ":")) * factor
	}
}

// sysErrand reads the devices that find finds. A file that cannot be read is no trouble:
// that is how drivers say that a sensor is not fitted, or a link is down.
func sysErrand(what, sys string, find func(*survey), t timing) *errand {
	v := &survey{sys: sys}
	e := &errand{limit: t.limit, hung: func(s *sheet) { s.trouble("reading the %s hangs", what) }}
	e.read = func(s *sheet) {
		if time.Since(v.made) >= t.refresh {
			v.close()
			v.made, v.sources = time.Now(), nil
			v.fixed.fill(func(*sheet) { find(v) })
		}
		s.addAll(&v.fixed)
		for _, source := range v.sources {
			if text, err := v.read(sys, source.file); err == nil {
				s.add(source.name, source.parse(text), source.labels...)
			}
		}
	}
	return e
}

func (v *survey) glob(pattern string) []string {
	found, _ := fs.Glob(os.DirFS(v.sys), pattern)
	return found
}

// text is for the survey itself, and is empty if the file cannot be read.
func (v *survey) text(file string) string {
	defer v.close()
	text, _ := v.read(v.sys, file)
	return strings.Clone(strings.TrimSpace(text))
}

func (v *survey) follow(file, name string, parse func(string) float64, labels ...Label) {
	v.sources = append(v.sources, source{file, name, parse, labels})
}

func findMemoryControllers(v *survey) {
	for _, folder := range v.glob("devices/system/edac/mc/mc[0-9]*") {
		controller := Label{"controller", strings.TrimPrefix(path.Base(folder), "mc")}
		v.follow(folder+"/ce_count", "node_edac_correctable_errors_total", times(1), controller)
		v.follow(folder+"/ue_count", "node_edac_uncorrectable_errors_total", times(1), controller)
	}
}

func findSensors(v *survey) {
	celsius := times(0.001)
	for _, folder := range v.glob("class/hwmon/*") {
		name := plain(v.text(folder + "/name"))
		chip := Label{"chip", cmp.Or(name, path.Base(folder))}
		if device, err := filepath.EvalSymlinks(filepath.Join(v.sys, folder, "device")); err == nil {
			chip.Value = plain(filepath.Base(filepath.Dir(device))) + "_" + plain(filepath.Base(device))
		}
		// Old drivers keep their files with the device.
		inputs := append(v.glob(folder+"/temp[0-9]*_input"), v.glob(folder+"/device/temp[0-9]*_input")...)
		if name != "" && len(inputs) > 0 {
			v.fixed.add("node_hwmon_chip_names", 1, chip, Label{"chip_name", name})
		}
		for _, input := range inputs {
			stem := strings.TrimSuffix(input, "_input")
			sensor := Label{"sensor", path.Base(stem)}
			v.follow(input, "node_hwmon_temp_celsius", celsius, chip, sensor)
			v.fixed.add("node_hwmon_temp_max_celsius", celsius(v.text(stem+"_max")), chip, sensor)
			v.fixed.add("node_hwmon_temp_crit_celsius", celsius(v.text(stem+"_crit")), chip, sensor)
			if label := v.text(stem + "_label"); label != "" {
				v.fixed.add("node_hwmon_sensor_label", 1, chip, Label{"label", label}, sensor)
			}
		}
	}
}

// plain spells the name of a chip as node_exporter does.
func plain(name string) string {
	return strings.Trim(strings.Map(func(r rune) rune {
		if r == ':' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' {
			return r
		}
		return '_'
	}, strings.ToLower(name)), "_")
}

var portFiles = []struct {
	file, name string
	factor     float64
}{
	{"state", "state_id", 1},
	{"phys_state", "physical_state_id", 1},
	{"rate", "rate_bytes_per_second", 1e9 / 8},
	{"counters/port_rcv_data", "port_data_received_bytes_total", 4}, // it counts words
	{"counters/port_xmit_data", "port_data_transmitted_bytes_total", 4},
	{"counters/port_rcv_packets", "port_packets_received_total", 1},
	{"counters/port_xmit_packets", "port_packets_transmitted_total", 1},
	{"counters/port_rcv_errors", "port_errors_received_total", 1},
	{"counters/port_xmit_discards", "port_discards_transmitted_total", 1},
	{"counters/port_xmit_wait", "port_transmit_wait_total", 1},
	{"counters/link_downed", "link_downed_total", 1},
	{"counters/link_error_recovery", "link_error_recovery_total", 1},
	{"counters/symbol_error", "symbol_error_total", 1},
}

func findPorts(v *survey) {
	for _, folder := range v.glob("class/infiniband/*/ports/*") {
		parts := strings.Split(folder, "/")
		labels := []Label{{"device", parts[2]}, {"port", parts[4]}}
		// A card may answer too late for a reading, which then has its last counters again.
		v.follow(folder+"/state", "huddle_infiniband_read_time_seconds", func(string) float64 { return sinceBoot() }, labels...)
		for _, p := range portFiles {
			v.follow(folder+"/"+p.file, "node_infiniband_"+p.name, times(p.factor), labels...)
		}
	}
}

// sinceBoot is good to a hundredth of a second, as the uptime is.
func sinceBoot() float64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // every kernel has that clock
	return float64(now.Nano()/1e7) / 100
}

func isPhysical(sys, device string) bool {
	_, err := os.Lstat(filepath.Join(sys, "class/net", device, "device"))
	return err == nil
}

func findLinks(v *survey) {
	isUp := func(state string) float64 { return oneIf(strings.TrimSpace(state) == "up") }
	for _, state := range v.glob("class/net/*/operstate") {
		folder := path.Dir(state)
		device := Label{"device", path.Base(folder)}
		if device.Value == "lo" {
			continue
		}
		v.follow(state, "node_network_up", isUp, device)
		v.follow(folder+"/carrier_changes", "node_network_carrier_changes_total", times(1), device)
		v.fixed.add("huddle_network_physical", oneIf(isPhysical(v.sys, device.Value)), device)
		v.fixed.add("node_network_mtu_bytes", number(v.text(folder+"/mtu")), device)
		if megabits := number(v.text(folder + "/speed")); megabits >= 0 { // -1 is unknown
			v.fixed.add("node_network_speed_bytes", megabits*1e6/8, device)
		}
	}
}
