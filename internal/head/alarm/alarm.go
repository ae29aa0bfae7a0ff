// Package alarm holds the rules of cluster.yaml against the nodes, and acts on what it finds.
//
// A fault is one rule's condition on one node, or on one item of it. Faults that begin
// together are one alarm. Only a value that was seen moves a fault on, so missing data
// neither fires nor resolves. A notice is stored with the change that it tells of, before
// it is sent, and stays until it was. So it is repeated only if serve is killed as it goes
// out. Drains are not notices: Slurm is brought to match the faults of the moment.
package alarm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/alarm/quiet"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/monitor"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/stored"
	"github.com/huddle-hpc/huddle/internal/words"
)

const (
	// A lost node leaves little time to spare. Gauges change slowly, and cost more to go through.
	tick        = 250 * time.Millisecond
	gaugesEvery = 4
)

// A Drainer is a slurm.Client.
type Drainer interface {
	Drain(ctx context.Context, nodes, owner, reason string) error
	Release(ctx context.Context, nodes, owner string) error
}

// A Keeper is part of serve.
type Keeper struct {
	Paths paths.Paths
	// Served returns the configuration of the moment.
	Served func() *config.Cluster
	Board  *board.Board
	// Latest is the monitor's.
	Latest func(node string) *monitor.Snapshot
	Slurm  func() Drainer
	Log    func(string)

	act       func(context.Context, Action, config.Notify, Notice) error
	drainsDue chan struct{}

	mu sync.Mutex
	state
	changed bool // since it was stored
	quiet   quiet.Follower
	// awaited has the nodes that this serve has not reached yet, with when it began to try.
	awaited     map[string]time.Time
	lastReached time.Time
	followed    *config.Cluster
	relapses    map[string]map[place]relapse
	writable    map[string]writable // by node
	samples     []sample            // in the order of the followed nodes
	// troubles has what keeps failing, other than notices.
	troubles map[trouble]Failure
}

// Open takes up what the last serve left. It goes on without a file that is damaged, and keeps that aside.
func (k *Keeper) Open() (err error) {
	k.act, k.drainsDue = act, make(chan struct{}, 1)
	k.awaited, k.relapses, k.troubles = map[string]time.Time{}, map[string]map[place]relapse{}, map[trouble]Failure{}
	k.writable = map[string]writable{}
	if k.state, err = load(k.Paths); errors.Is(err, stored.ErrDamaged) {
		k.state, err = newState(), nil
		k.lose(fileName, "which nodes were up, the alarms, and unsent notices; see sinfo -R for nodes that they left drained", quiet.SetAside(k.Paths.InState(fileName)))
	}
	if err != nil {
		return err
	} else if err := k.readReasons(); !errors.Is(err, stored.ErrDamaged) { // one that cannot be mended yet is tried at each step
		return err
	}
	return nil
}

func (k *Keeper) readReasons() error {
	damage := k.quiet.Refresh(k.Paths)
	if !errors.Is(damage, stored.ErrDamaged) {
		return damage
	} else if err := k.quiet.Mend(k.Paths); err != nil {
		return errors.Join(damage, err)
	}
	k.lose("quiet.json", "any silences and ordered stops that serve had not read", nil)
	return k.quiet.Refresh(k.Paths)
}

// lose tells of a damaged file, in the log and for a day in the list.
func (k *Keeper) lose(file, loss string, unmoved error) {
	fate := "is kept as " + k.Paths.InState(file) + ".damaged"
	if unmoved != nil {
		fate = fmt.Sprintf("could not be kept (%v)", unmoved)
	}
	f := Failure{Action: Action("reading " + file), Time: time.Now(), Error: fmt.Sprintf("it was damaged, and %s; lost are %s", fate, loss), Tries: 1}
	k.GivenUp, k.changed = keepLast(append(k.GivenUp, f), mostGivenUp), true
	k.Log(f.String())
}

// Run works until ctx ends, and then gives the actions that are under way a moment to finish.
func (k *Keeper) Run(ctx context.Context) {
	const lastMoment = 5 * time.Second
	var working sync.WaitGroup
	acting, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	working.Go(func() { k.keepDrains(ctx) })
	ticks := time.Tick(tick)
	for round := 0; ctx.Err() == nil; round++ {
		k.mu.Lock()
		k.step(time.Now(), round%gaugesEvery == 0)
		k.store()
		k.dispatch(acting, &working)
		k.mu.Unlock()
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
	defer time.AfterFunc(lastMoment, stop).Stop()
	working.Wait()
}

func (k *Keeper) step(now time.Time, withGauges bool) {
	k.note(trouble{action: "reading the silences"}, k.readReasons())
	if c := k.Served(); c != k.followed {
		k.follow(c, now)
	}
	down := k.roll(now)
	if withGauges {
		k.takeSamples()
	}
	sampleWindow := min(k.followed.Monitor.Every+time.Second, 10*time.Second)
	for i := range k.followed.Alarms {
		switch rule := &k.followed.Alarms[i]; {
		case rule.When.Gauge == config.Down:
			k.judge(rule, k.presence(rule, down, now), lossWindow, now)
		case !withGauges:
		case rule.When.Gauge == config.Unsampled:
			k.judge(rule, k.sampling(rule, down, now), sampleWindow, now)
		default:
			k.judge(rule, k.gauges(rule), sampleWindow, now)
		}
	}
}

// follow takes up a configuration, and withdraws the faults that it no longer covers.
func (k *Keeper) follow(c *config.Cluster, now time.Time) {
	for _, n := range c.Nodes {
		if k.followed == nil || k.followed.Node(n.Name) == nil {
			k.awaited[n.Name] = now
		}
	}
	maps.DeleteFunc(k.WereUp, func(node string, _ bool) bool { return c.Node(node) == nil })
	maps.DeleteFunc(k.awaited, func(node string, _ time.Time) bool { return c.Node(node) == nil })
	maps.DeleteFunc(k.writable, func(node string, _ writable) bool { return c.Node(node) == nil })
	removed := maps.Clone(k.quiet.Stops)
	maps.DeleteFunc(removed, func(node string, _ quiet.Stop) bool { return c.Node(node) != nil })
	k.forget(removed)
	k.followed, k.changed, k.samples = c, true, make([]sample, len(c.Nodes))
	for name, faults := range k.Faults {
		rule, err := c.Rule(name)
		var gone []*fault
		for _, f := range faults {
			if err != nil || rule.When.Gauge != f.Gauge || c.Node(f.Node) == nil || !rule.CoversNode(f.Node) || !rule.CoversItem(f.Item) ||
				f.Gauge == config.Unsampled && c.Head.Off[config.Monitor] {
				gone = append(gone, f)
			}
		}
		if k.end(name, gone, Withdrawn, now); err != nil {
			delete(k.Faults, name)
			delete(k.relapses, name)
		}
	}
	k.wakeDrains()
}

// A trouble is a lasting job that can fail.
type trouble struct{ action, rule string }

// note keeps the outcome of such a job for people to see, and logs a failure that is new.
func (k *Keeper) note(what trouble, err error) {
	if err == nil {
		delete(k.troubles, what)
		return
	}
	old := k.troubles[what]
	f := Failure{Action: Action(what.action), Rule: what.rule, Time: time.Now(), Error: words.Line(err.Error()), Tries: old.Tries + 1, Retrying: true}
	if k.troubles[what] = f; f.Error != old.Error {
		k.Log(f.String())
	}
}
