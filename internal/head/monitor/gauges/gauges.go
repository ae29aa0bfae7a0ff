// Package gauges names the values that the monitor derives. It imports nothing of
// ours, so that the configuration can check a name.
package gauges

// A Gauge is one value of a node.
type Gauge struct {
	Name string `json:"gauge"`
	// Item is the mount, interface, port or GPU, for a gauge that has several.
	Item  string  `json:"item,omitempty"`
	Value float64 `json:"value"`
	// Shared marks a mount that may not be the node's own, such as one by NFS.
	Shared bool `json:"shared,omitempty"`
}

// A Unit is what a gauge is measured in.
type Unit string

// The units.
const (
	Number    Unit = ""
	Percent   Unit = "%"
	ByteRate  Unit = "B/s"
	PerSecond Unit = "/s"
	Seconds   Unit = "s"
	Celsius   Unit = "°C"
	Watts     Unit = "W"
)

// A Kind describes the gauges of one name.
type Kind struct {
	Name string
	Unit Unit
	// Item says what its items are, and is empty if a node has only one.
	Item string
}

// Names lists every kind, in the order in which they are shown.
var Names = []Kind{
	{"uptime", Seconds, ""},
	{"cpu_used", Percent, ""},
	{"cpu_iowait", Percent, ""},
	{"load", Number, ""},
	{"memory_used", Percent, ""},
	{"swap_used", Percent, ""},
	{"memory_errors", Number, ""},
	{"memory_corrected", Number, ""},
	{"pressure_cpu", Percent, ""},
	{"pressure_memory", Percent, ""},
	{"pressure_io", Percent, ""},
	{"temperature", Celsius, ""},
	{"disk_used", Percent, "mount"},
	{"inodes_used", Percent, "mount"},
	{"mount_hung", Number, "mount"},
	{"disk_read", ByteRate, "device"},
	{"disk_written", ByteRate, "device"},
	{"net_received", ByteRate, "interface"},
	{"net_sent", ByteRate, "interface"},
	{"net_errors", PerSecond, "interface"},
	{"ib_received", ByteRate, "port"},
	{"ib_sent", ByteRate, "port"},
	{"ib_errors", PerSecond, "port"},
	{"gpu_used", Percent, "GPU"},
	{"gpu_memory_used", Percent, "GPU"},
	{"gpu_temperature", Celsius, "GPU"},
	{"gpu_power", Watts, "GPU"},
	{"gpu_errors", Number, "GPU"},
}

// Find returns the kind of a name.
func Find(name string) (Kind, bool) {
	if at := Index(name); at >= 0 {
		return Names[at], true
	}
	return Kind{}, false
}

// List returns the names alone.
func List() (names []string) {
	for _, k := range Names {
		names = append(names, k.Name)
	}
	return names
}
