package batch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/stored"
)

const (
	machinesFormat = 1
	// Some memory is the system's, and the kernel counts less than is fitted. So jobs get
	// these percentages of what was found, or of what was said.
	foundShare, saidShare = 95, 90
)

// A machine is the size that slurmd found a node to have.
type machine struct {
	// MAC tells it from one that takes its place.
	MAC                           string
	CPUs, Sockets, Cores, Threads int
	MemoryMiB                     int64
}

// machines are by their nodes' names, and never changed once they are shared.
type machines map[string]machine

type machinesFile struct {
	Format   int
	Machines machines
}

func machinesPath(p paths.Paths) string { return p.InState("slurm/machines.json") }

// startedPath has the configuration that slurmctld has read. It also marks the daemons as Huddle's.
func startedPath(p paths.Paths) string { return p.InState("slurm/started.conf") }

// readMachines returns what serve has learned. If that is damaged, it goes by the sizes
// that the controller was started with, since Slurm ends the jobs of a node whose size changes.
func readMachines(p paths.Paths, c *config.Cluster) (_ machines, damaged bool, _ error) {
	var file machinesFile
	if err := stored.Read(machinesPath(p), machinesFormat, &file); !errors.Is(err, stored.ErrDamaged) {
		return file.Machines, false, err
	}
	all := machines{}
	started, _ := os.ReadFile(startedPath(p)) // without it, no job runs
	for line := range strings.Lines(string(started)) {
		values := map[string]int{}
		for word := range strings.FieldsSeq(line) {
			key, text, _ := strings.Cut(word, "=")
			values[key], _ = strconv.Atoi(text)
		}
		name, _, _ := strings.Cut(strings.TrimPrefix(line, "NodeName="), " ")
		if _, unsized := values["State"]; !unsized && values["CPUs"] > 0 && c.Node(name) != nil {
			all[name] = machine{c.Node(name).MAC.String(), values["CPUs"], values["Sockets"], values["CoresPerSocket"], values["ThreadsPerCore"],
				(int64(values["RealMemory"])*100 + foundShare - 1) / foundShare}
		}
	}
	return all, true, nil
}

func (all machines) write(p paths.Paths) error {
	if err := os.MkdirAll(filepath.Dir(machinesPath(p)), 0o700); err != nil {
		return err
	}
	return stored.Write(machinesPath(p), machinesFile{machinesFormat, all})
}

func (all machines) of(n *config.Node) (machine, bool) {
	m, found := all[n.Name]
	if !found || m.MAC != n.MAC.String() {
		return machine{}, false
	}
	return m, true
}

// offered is what jobs may have of a node.
func (all machines) offered(n *config.Node) machine {
	m, _ := all.of(n)
	if n.Cores > 0 && n.Cores != m.CPUs {
		m.CPUs, m.Sockets = n.Cores, 0
	}
	m.MemoryMiB = cmp.Or(n.MemoryMiB*saidShare/100, m.MemoryMiB*foundShare/100)
	return m
}

// outgrows is false for a machine that has lost anything, which Slurm then drains.
func (m machine) outgrows(old machine) bool {
	slack := old.MemoryMiB / 50
	return m.CPUs >= old.CPUs && m.MemoryMiB >= old.MemoryMiB-slack && (m.CPUs > old.CPUs || m.MemoryMiB > old.MemoryMiB+slack)
}

// parseMachine reads what slurmd -C prints.
func parseMachine(text string) (m machine, _ error) {
	var name string
	var boards int
	_, err := fmt.Sscanf(text, "NodeName=%s CPUs=%d Boards=%d SocketsPerBoard=%d CoresPerSocket=%d ThreadsPerCore=%d RealMemory=%d",
		&name, &m.CPUs, &boards, &m.Sockets, &m.Cores, &m.Threads, &m.MemoryMiB)
	counts := []int{m.CPUs, boards, m.Sockets, m.Cores, m.Threads}
	for _, count := range counts {
		if err != nil || count < 1 || count > 65533 || m.MemoryMiB < 2 || m.MemoryMiB > 1<<30 {
			return machine{}, fmt.Errorf("slurmd -C printed %.200q", text)
		}
	}
	if m.Sockets *= boards; m.Sockets*m.Cores*m.Threads != m.CPUs { // as with cores of two kinds
		m.Sockets = 0
	}
	return m, nil
}
