// Package proc lists and signals the processes of one node: both ends of it.
//
// The node reads /proc only when asked. A process whose files hang delays an answer
// by a few seconds at most, and is listed with what could be read. A process is known
// by its pid and start time, so a signal never reaches one that took over the pid.
// Names and command lines are whatever their owners chose: print them with care.
package proc

import "math"

// The names of the services.
const (
	ListName   = "ps"
	SignalName = "kill"
)

const (
	// MaxPID is the largest pid that Linux gives out.
	MaxPID = 1<<22 - 1
	// MaxCommand is the most that is listed of a command line. Filters see more.
	MaxCommand = 4 << 10
	// ticksPerSecond is USER_HZ, the same on every architecture that has an agent.
	ticksPerSecond = 100
)

// A Process is one line of a node's table.
type Process struct {
	PID, Parent int
	UID         int64  // effective; -1 if it could not be read
	User        string // the uid, if that has no name
	Name        string
	State       string // a letter as in ps(1), or "?"
	Threads     int
	// Start is counted from the boot. Both are in clock ticks.
	Start, CPUTicks uint64
	Resident        uint64 // bytes
	// Command is the arguments joined with spaces, or else the name in brackets.
	// It is not a string, which JSON would force into UTF-8.
	Command []byte

	// Known on the node only.
	args    []string
	session int
	kernel  bool // a kernel thread
	thread  bool // the pid is that of another process's thread
}

// CPUSeconds is the user and system time that the process has used.
func (p Process) CPUSeconds() float64 { return float64(p.CPUTicks) / ticksPerSecond }

// ended tells a zombie from a process that has only lost its first thread.
func (p Process) ended() bool { return p.State == "Z" && p.Threads <= 1 }

// A Listing is some of a node's processes at one moment, in the order of their pids.
type Listing struct {
	// Space is equal for nodes that share a process table, and changes at a boot.
	Space     string
	Uptime    float64 // seconds
	Memory    uint64  // bytes that the node has
	Processes []Process
}

// Age is how many seconds a process has existed.
func (l Listing) Age(p Process) float64 {
	return max(0, math.Round(l.Uptime*ticksPerSecond)-float64(p.Start)) / ticksPerSecond
}
