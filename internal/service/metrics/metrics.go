// Package metrics measures a node: both ends of two services that share their collectors.
//
// Follow has a node push a Reading at each interval, with every series in docs/metrics.md.
// Take asks for one Sample, which has what top shows, and Rates come from two of those.
// Both hold counters as the kernel keeps them. A node reads nothing unless it is asked.
//
// Whatever can hang, such as a mount, a sensor or nvidia-smi, is read on the side and
// never twice at once. It delays one reading by a moment, and is then named in Troubles.
package metrics

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service/proc"
)

type timing struct {
	patience time.Duration // how long a reading waits for errands
	limit    time.Duration // when a mount or a device counts as hung
	gpuLimit time.Duration // the same for nvidia-smi, which may have to start the GPUs
	refresh  time.Duration // how often devices are looked for, and nvidia-smi is run
}

var usualTiming = timing{patience: 250 * time.Millisecond, limit: 4 * time.Second, gpuLimit: 20 * time.Second, refresh: 15 * time.Second}

// A Collector measures the machine whose /proc the Table reads. It is safe for concurrent
// use, and should be shared, since it remembers what hangs.
type Collector struct {
	Table *proc.Table
	Sys   string // where its /sys is

	mu      sync.Mutex
	timing  timing
	boot    string
	kernel  kernel
	mounts  mounts
	devices []*errand
	sheet   sheet
	editor  editor
}

// ServeWatch is the node's side of Follow.
func (c *Collector) ServeWatch(stream *link.Stream) error {
	c.forgetOld()
	var r Reading
	return Push(stream, func() *Reading { c.read(&r); return &r })
}

// forgetOld keeps what a slow errand brought for an earlier watch from passing as new.
func (c *Collector) forgetOld() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range slices.Concat(c.mounts.errands, c.devices) {
		if e.settle(); time.Since(e.ended) > e.pause+e.limit {
			e.last = sheet{}
		}
	}
}

func (c *Collector) read(r *Reading) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.devices == nil {
		c.prepare()
	}
	c.sheet.fill(func(s *sheet) {
		note := func(err error) {
			if err != nil {
				s.trouble("%v", err)
			}
		}
		k := &c.kernel
		note(c.mounts.update(k))
		errands := slices.Concat(c.mounts.errands, c.devices)
		runAll(errands, c.timing.patience)
		// The counters are read after the wait, and together with their clock.
		var err error
		r.Uptime, err = c.Table.Uptime()
		for _, err := range []error{err, k.load(s), k.memory(s), k.cpu(s)} {
			note(err)
		}
		k.pressure(s)
		readClock(s)
		for _, e := range errands {
			e.report(s)
		}
		note(k.disks(s))
		note(k.network(s)) // last, since it is what a host of containers has too many of
	})
	r.Boot = c.boot
	c.editor.edit(&c.sheet, r)
}

func (c *Collector) prepare() {
	c.timing = cmp.Or(c.timing, usualTiming)
	c.boot, c.kernel.root, c.mounts.timing = asText(c.Table.BootID()), c.Table.Root, c.timing
	c.devices = []*errand{
		gpuErrand(c.Sys, c.timing),
		sysErrand("memory errors", c.Sys, findMemoryControllers, c.timing),
		sysErrand("temperatures", c.Sys, findSensors, c.timing),
		sysErrand("InfiniBand ports", c.Sys, findPorts, c.timing),
		sysErrand("network links", c.Sys, findLinks, c.timing),
	}
}
