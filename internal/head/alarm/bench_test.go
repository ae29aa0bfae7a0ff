package alarm

import (
	"fmt"
	"testing"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/alarm/quiet"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/monitor"
	"github.com/huddle-hpc/huddle/internal/head/monitor/gauges"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/sshtest"
	"github.com/huddle-hpc/huddle/internal/stored"
)

// BenchmarkABadDay is one second of 10,000 nodes. Half are down, the others have two
// full disks, and there are 1,000 silences of one node each.
func BenchmarkABadDay(b *testing.B) {
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	p, now := paths.In(b.TempDir()), time.Now()
	sshtest.WriteTo(b, p.Config, `nodes: {"n[1-10000]": {}}`)
	c, err := config.Load(p.Config)
	must(err)
	reasons := quiet.Reasons{Format: 1}
	for i := range 1000 {
		reasons.Silences = append(reasons.Silences, quiet.Silence{Nodes: fmt.Sprint("n", 3*i+1), Until: now.Add(time.Hour)})
	}
	sshtest.WriteTo(b, p.InState("quiet.json"))
	must(stored.Write(p.InState("quiet.json"), reasons))
	stages, err := board.Open(p)
	must(err)
	defer stages.Close()
	for i, n := range c.Nodes {
		stages.Update(n.Name, func(r *board.Record) { r.Stage = []board.Stage{board.Ready, board.Lost}[i%2] })
	}
	full := gauges.SetOf(disk("/", 95), disk("/scratch", 95), mount("/", 0), mount("/scratch", 0))
	k := &Keeper{Paths: p, Board: stages, Log: func(string) {}, Served: func() *config.Cluster { return c }}
	var latest *monitor.Snapshot
	k.Latest = func(node string) *monitor.Snapshot {
		if stages.Get(node).Stage != board.Ready {
			return nil
		}
		return latest
	}
	must(k.Open())
	second := func(pace time.Duration) {
		latest = &monitor.Snapshot{Time: now, Gauges: full}
		for round := range gaugesEvery {
			now = now.Add(pace)
			k.step(now, round == 0)
			k.store()
		}
	}
	for range 4 {
		second(5 * time.Second)
	}
	for b.Loop() {
		second(tick)
	}
	if r, err := k.Report(false); len(r.Alarms) != 2 {
		b.Fatal(r.Alarms, err)
	}
}
