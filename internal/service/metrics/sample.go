package metrics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/proc"
)

// Name is the name of the service that gives samples.
const Name = "metrics"

// maxListed is the most interfaces, and the most users, in a sample.
const maxListed = 1000

// A Sample is what top shows of a node, at one moment.
type Sample struct {
	Boot   string     // changes when the counters start again
	Uptime float64    // seconds; the sample's only clock
	Load   [3]float64 // over 1, 5 and 15 minutes
	Cores  int
	// Busy and Idle are seconds, summed over the cores. Waiting for I/O is idle.
	Busy, Idle float64
	Memory     proc.Memory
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

// Collect takes a sample. It reads nothing that can hang, and keeps no file open.
func (c *Collector) Collect() (Sample, error) {
	k := kernel{root: c.Table.Root}
	defer k.close()
	var s sheet
	uptime, uptimeErr := c.Table.Uptime()
	if err := cmp.Or(uptimeErr, k.load(&s), k.memory(&s), k.cpu(&s), k.network(&s)); err != nil {
		return Sample{}, err
	}
	sample := Sample{Boot: c.Table.BootID(), Uptime: uptime}
	for i, series := range s.series {
		sample.add(series, s.values[i])
	}
	for i := range sample.Interfaces {
		sample.Interfaces[i].Physical = isPhysical(c.Sys, sample.Interfaces[i].Name)
	}
	slices.SortFunc(sample.Interfaces, func(a, b Interface) int {
		return cmp.Or(cmp.Compare(oneIf(b.Physical), oneIf(a.Physical)), cmp.Compare(a.Name, b.Name))
	})
	users, err := c.Table.Users() // last, since it may be slow
	sample.Interfaces, sample.Users = sample.Interfaces[:min(len(sample.Interfaces), maxListed)], users[:min(len(users), maxListed)]
	return sample, err
}

func (s *Sample) add(series Series, value float64) {
	switch series.Name {
	case "node_load1", "node_load5", "node_load15":
		s.Load[slices.Index(loadNames, series.Name)] = value
	case "node_memory_MemTotal_bytes":
		s.Memory.Total = uint64(value)
	case "node_memory_MemAvailable_bytes":
		s.Memory.Available = uint64(value)
	case "node_cpu_seconds_total":
		switch series.Label("mode") {
		case "idle":
			s.Cores++
			fallthrough
		case "iowait":
			s.Idle += value
		default: // guests' time is part of user's
			s.Busy += value
		}
	case "node_network_receive_bytes_total":
		s.Interfaces = append(s.Interfaces, Interface{Name: series.Label("device"), Received: uint64(value)})
	case "node_network_transmit_bytes_total":
		if last := len(s.Interfaces) - 1; last >= 0 {
			s.Interfaces[last].Sent = uint64(value)
		}
	}
}

// Serve is the node's side of Take.
func (c *Collector) Serve(stream *link.Stream) error {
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
