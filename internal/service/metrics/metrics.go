// Package metrics samples a node's load, CPU, memory, network and users: both ends.
//
// A Sample holds counters as the kernel keeps them, with the meanings that
// node_exporter gives them, and Rates come from two samples. The node reads nothing
// until it is asked, and remembers no sample.
package metrics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/prometheus/procfs"

	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/proc"
)

// Name is the service's name.
const Name = "metrics"

// maxListed is the most interfaces, and the most users, in a sample.
const maxListed = 1000

// A Sample is a node at one moment.
type Sample struct {
	Boot   string     // changes when the counters start again
	Uptime float64    // seconds; the sample's only clock
	Load   [3]float64 // over 1, 5 and 15 minutes
	Cores  int
	CPU    procfs.CPUStat // seconds, summed over the cores
	Memory proc.Memory
	// Interfaces leaves out loopback, and has the physical ones first.
	Interfaces []Interface
	Users      []string
}

// An Interface counts bytes.
type Interface struct {
	Name           string
	Physical       bool
	Received, Sent uint64
}

// A Collector samples the machine whose /proc the Table reads.
type Collector struct {
	Table *proc.Table
	Sys   string // where its /sys is
}

// Collect takes a sample.
func (c Collector) Collect() (Sample, error) {
	fs, err := procfs.NewFS(c.Table.Root)
	if err != nil {
		return Sample{}, err
	}
	uptime, uptimeErr := c.Table.Uptime()
	stat, statErr := fs.Stat()
	devices, devicesErr := fs.NetDev()
	load, loadErr := fs.LoadAvg()
	memory, memoryErr := c.Table.Memory()
	users, usersErr := c.Table.Users() // last, since it may be slow
	if err := cmp.Or(uptimeErr, statErr, devicesErr, loadErr, memoryErr, usersErr); err != nil {
		return Sample{}, err
	}
	return Sample{
		Boot: c.Table.BootID(), Uptime: uptime, Load: [3]float64{load.Load1, load.Load5, load.Load15},
		Cores: len(stat.CPU), CPU: stat.CPUTotal, Memory: memory,
		Interfaces: c.interfaces(devices), Users: users[:min(len(users), maxListed)],
	}, nil
}

func (c Collector) interfaces(devices procfs.NetDev) []Interface {
	var physical, virtual []Interface
	for name, counters := range devices {
		_, err := os.Lstat(filepath.Join(c.Sys, "class/net", name, "device"))
		if i := (Interface{name, err == nil, counters.RxBytes, counters.TxBytes}); i.Physical {
			physical = append(physical, i)
		} else if name != "lo" {
			virtual = append(virtual, i)
		}
	}
	byName := func(a, b Interface) int { return cmp.Compare(a.Name, b.Name) }
	slices.SortFunc(physical, byName)
	slices.SortFunc(virtual, byName)
	all := slices.Concat(physical, virtual)
	return all[:min(len(all), maxListed)]
}

// Serve is the node's side of Take.
func (c Collector) Serve(stream *link.Stream) error {
	return service.Answer(stream, func(_ struct{}, send func(any) error) error {
		sample, err := c.Collect()
		if err != nil {
			return err
		}
		return send(sample)
	})
}

// Take asks a node for a sample.
func Take(ctx context.Context, stream *link.Stream) (Sample, service.Outcome) {
	var sample Sample
	taken := false
	outcome := service.Ask(ctx, stream, struct{}{}, func(piece Sample) error {
		if taken || len(piece.Interfaces) > maxListed || len(piece.Users) > maxListed {
			return fmt.Errorf("%w: the sample is too large", link.ErrProtocol)
		}
		sample, taken = piece, true
		return nil
	})
	if outcome.Err == nil && !taken {
		outcome.Err = errors.New("the node sent no sample")
	}
	return sample, outcome
}
