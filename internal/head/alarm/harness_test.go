package alarm

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/monitor"
	"github.com/huddle-hpc/huddle/internal/head/monitor/gauges"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/sshtest"
	"github.com/huddle-hpc/huddle/nodeset"
)

// A site is a keeper in virtual time, with nodes that are sampled every 5 s.
type site struct {
	*testing.T
	paths  paths.Paths
	keeper *Keeper
	stop   func()

	mu      sync.Mutex
	cluster *config.Cluster
	gauges  map[string][]monitor.Gauge
	failed  map[string][]string
	events  []string
	// unsampled have no snapshot at all.
	unsampled nodeset.Set
	// acting and slurm, if set, decide how an action ends.
	acting func(context.Context, Action, Notice) error
	slurm  error
}

const named = "slurm: {config: /slurm.conf}\n"

const usual = named + "notify: {command: page}\nroles: {gpu: {}}\nnodes: {\"n[1-40]\": {}, \"n[1-2]\": {role: gpu}}\n"

// simulate begins with n[1-39] ready. n40 was never up.
func simulate(t *testing.T, rules string, scenario func(*site)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := &site{T: t, paths: paths.In(t.TempDir()), gauges: map[string][]monitor.Gauge{}}
		s.apply(usual + rules)
		s.start()
		defer func() { s.stop() }()
		s.stage("n[1-39]", board.Ready)
		s.after(time.Second)
		scenario(s)
	})
}

func (s *site) must(err error) {
	if s.Helper(); err != nil {
		s.Fatal(err)
	}
}

func (s *site) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *site) apply(text string) {
	sshtest.WriteTo(s, s.paths.Config, text)
	c, err := config.Load(s.paths.Config)
	s.must(err)
	s.locked(func() { s.cluster = c })
}

func (s *site) start() {
	b, err := board.Open(s.paths)
	s.must(err)
	k := &Keeper{Paths: s.paths, Board: b, Log: func(string) {}, Slurm: func() Drainer { return s }}
	k.Served = func() (c *config.Cluster) { s.locked(func() { c = s.cluster }); return c }
	k.Latest = func(node string) (snapshot *monitor.Snapshot) {
		s.locked(func() {
			if !s.unsampled.Contains(node) {
				snapshot = &monitor.Snapshot{Time: time.Now().Truncate(5 * time.Second), Gauges: gauges.SetOf(s.gauges[node]...), FailedMounts: s.failed[node]}
			}
		})
		return snapshot
	}
	s.must(k.Open())
	k.act = s.act
	ctx, cancel := context.WithCancel(s.Context())
	var running sync.WaitGroup
	running.Go(func() { k.Run(ctx) })
	s.keeper, s.stop = k, func() { cancel(); running.Wait(); s.must(b.Close()) }
}

// kill starts a keeper on the store as it is at this moment.
func (s *site) kill() {
	synctest.Wait()
	stored := sshtest.Read(s, s.paths.InState(fileName))
	s.stop()
	s.must(os.WriteFile(s.paths.InState(fileName), []byte(stored), 0o600))
	s.start()
}

func (s *site) act(ctx context.Context, action Action, _ config.Notify, n Notice) (err error) {
	var acting func(context.Context, Action, Notice) error
	if s.locked(func() { acting = s.acting }); acting != nil {
		err = acting(ctx, action, n)
	}
	if err == nil {
		s.locked(func() {
			s.events = append(s.events, strings.TrimPrefix(fmt.Sprint(action, " ", n.ID, " ", n.Rule, " ", n.State, " ", n.Nodes), "command "))
		})
	}
	return err
}

func (s *site) hold(event string) (err error) {
	s.locked(func() {
		if err = s.slurm; err == nil && !slices.Contains(s.events, event) {
			s.events = append(s.events, event)
		}
	})
	return err
}

func (s *site) Drain(_ context.Context, nodes, owner, reason string) error {
	return s.hold(fmt.Sprintf("drain %s for %s: %s", nodes, owner, reason))
}

func (s *site) Release(_ context.Context, nodes, owner string) error {
	return s.hold(fmt.Sprintf("release %s for %s", nodes, owner))
}

func (s *site) set(text string) nodeset.Set {
	set, err := nodeset.Parse(text)
	s.must(err)
	return set
}

func (s *site) stage(nodes string, stage board.Stage) {
	for node := range s.set(nodes).All() {
		s.keeper.Board.Update(node, func(r *board.Record) { r.Stage = stage })
	}
}

func (s *site) measure(nodes string, gauges ...monitor.Gauge) {
	for node := range s.set(nodes).All() {
		s.locked(func() { s.gauges[node] = gauges })
	}
}

func disk(mount string, used float64) monitor.Gauge {
	return monitor.Gauge{Name: "disk_used", Item: mount, Value: used}
}

func mount(at string, hung float64) monitor.Gauge {
	return monitor.Gauge{Name: "mount_hung", Item: at, Value: hung}
}

func uptime(seconds float64) monitor.Gauge { return monitor.Gauge{Name: "uptime", Value: seconds} }

func heat(degrees float64) monitor.Gauge { return monitor.Gauge{Name: "temperature", Value: degrees} }

// after lets time pass, in which exactly these things must happen, in any order.
func (s *site) after(span time.Duration, want ...string) {
	s.Helper()
	if got := s.during(span); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		s.Fatalf("got %q, want %q", got, want)
	}
}

func (s *site) during(span time.Duration) (events []string) {
	time.Sleep(span)
	synctest.Wait()
	s.locked(func() { events, s.events = s.events, nil })
	return events
}

func (s *site) lists(want ...string) {
	s.Helper()
	r, err := s.keeper.Report(false)
	s.must(err)
	var got []string
	for _, a := range r.Alarms {
		got = append(got, strings.TrimSuffix(fmt.Sprint(a.ID, " ", a.Rule, " ", a.State, " ", a.Nodes, ", no data from ", a.NoData), ", no data from "))
	}
	for _, f := range r.Failures {
		got = append(got, f.String())
	}
	if !slices.Equal(got, want) {
		s.Fatalf("lists %q, want %q", got, want)
	}
}
