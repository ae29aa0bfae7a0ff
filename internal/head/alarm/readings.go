package alarm

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/alarm/quiet"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/monitor"
	"github.com/huddle-hpc/huddle/internal/words"
)

const (
	// Silent links are given up on a common beat of 2.5 s, so a rack's may span two.
	lossWindow = 2750 * time.Millisecond
	// A new serve has so long to reach the nodes, and longer for as long as more keep coming.
	leastGrace, graceAfterLogin, mostGrace = 30 * time.Second, 15 * time.Second, 5 * time.Minute
)

// A reading is what was seen of a place. Between the two limits it is neither bad nor well.
type reading struct {
	place
	bad, well, spared bool
	// began is no later than at, which is when it was seen.
	began, at time.Time
	value     float64
	note      string
}

// roll returns the nodes that are not ready, each with its record if it is to blame for that.
func (k *Keeper) roll(now time.Time) map[string]*board.Record {
	down, over := map[string]*board.Record{}, map[string]quiet.Stop{}
	for _, n := range k.followed.Nodes {
		record := k.Board.Get(n.Name)
		wasUp := record.Stage == board.Ready || record.Stage == board.Lost || k.WereUp[n.Name] && record.Stage != board.Unseen
		if wasUp != k.WereUp[n.Name] {
			k.WereUp[n.Name], k.changed = wasUp, true
		}
		stop, stopped := k.quiet.Stops[n.Name]
		since, awaited := k.awaited[n.Name]
		switch waited := now.Sub(since); {
		case record.Stage == board.Ready:
			if awaited {
				delete(k.awaited, n.Name)
				k.lastReached = now
			}
			if stopped && stop.IsOver(record.Since, now) {
				over[n.Name] = stop
			}
		case !wasUp, stop.Excuses(now), awaited && waited < mostGrace && (waited < leastGrace || now.Sub(k.lastReached) < graceAfterLogin):
			down[n.Name] = nil
		default:
			delete(k.awaited, n.Name)
			down[n.Name] = new(record)
		}
	}
	k.forget(over)
	return down
}

func (k *Keeper) forget(stops map[string]quiet.Stop) {
	if len(stops) > 0 {
		k.note(trouble{action: "storing quiet.json"}, k.quiet.Forget(k.Paths, stops))
	}
}

func (k *Keeper) presence(rule *config.Rule, down map[string]*board.Record, now time.Time) iter.Seq[reading] {
	return func(yield func(reading) bool) {
		for at := range k.Faults[rule.Name] {
			if _, isDown := down[at.Node]; !isDown && !yield(reading{place: at, well: true, began: now, at: now, note: "up"}) {
				return
			}
		}
		for node, record := range down {
			if record == nil || !rule.CoversNode(node) {
				continue
			}
			r := reading{place: place{Node: node}, bad: true, began: now, at: now, note: cmp.Or(record.Trouble, "its stage is "+string(record.Stage))}
			if lag := now.Sub(record.Since); lag > 0 && lag < 2*tick {
				r.began = now.Add(-lag)
			}
			if !yield(r) {
				return
			}
		}
	}
}

// A sample is a node's latest snapshot, if it has one.
type sample struct {
	*monitor.Snapshot
	// judged says that the rules have seen it before.
	judged bool
}

func (k *Keeper) takeSamples() {
	for i, n := range k.followed.Nodes {
		latest := k.Latest(n.Name)
		k.samples[i] = sample{latest, latest == k.samples[i].Snapshot}
	}
}

// sampling says nothing of a node that is down, which has a rule of its own.
func (k *Keeper) sampling(rule *config.Rule, down map[string]*board.Record, now time.Time) iter.Seq[reading] {
	return func(yield func(reading) bool) {
		for i, n := range k.followed.Nodes {
			if _, isDown := down[n.Name]; isDown || k.followed.Head.Off[config.Monitor] || !rule.CoversNode(n.Name) {
				continue
			}
			r := reading{place: place{Node: n.Name}, well: true, began: now, at: now, note: "sampled"}
			if k.samples[i].Snapshot == nil {
				r.bad, r.well, r.note = true, false, "ready, but gives no samples, so no other rule sees it"
			}
			if !yield(r) {
				return
			}
		}
	}
}

// writable has the mounts that were seen to be so since a node booted, and are still there.
type writable struct {
	uptime float64
	mounts []string
}

// unwritable appends gauges that are 1 for such a mount if it answers, but has no disk_used any
// more. So they are for a mount that its node knows to have failed, however long ago.
func (k *Keeper) unwritable(all []monitor.Gauge, rule *config.Rule, node string, s *monitor.Snapshot) []monitor.Gauge {
	var room [16]monitor.Gauge
	var mounts [8]string
	now, before := writable{mounts: mounts[:0]}, k.writable[node]
	for _, g := range s.Gauges.Append(room[:0], "uptime", "disk_used") {
		if g.Name == "uptime" {
			now.uptime = g.Value
		} else {
			now.mounts, all = append(now.mounts, g.Item), append(all, monitor.Gauge{Name: config.Unwritable, Item: g.Item, Shared: g.Shared})
		}
	}
	for _, g := range s.Gauges.Append(room[:0], "mount_hung") {
		if slices.Contains(now.mounts, g.Item) {
			continue
		}
		was := now.uptime >= before.uptime && slices.Contains(before.mounts, g.Item)
		if was {
			now.mounts = append(now.mounts, g.Item)
		}
		if g.Value == 0 && (was || slices.Contains(s.FailedMounts, g.Item) || k.Faults[rule.Name][place{node, words.Line(g.Item)}] != nil) {
			all = append(all, monitor.Gauge{Name: config.Unwritable, Item: g.Item, Shared: g.Shared, Value: 1})
		}
	}
	k.writable[node] = writable{now.uptime, append(before.mounts[:0], now.mounts...)}
	return all
}

func (k *Keeper) gauges(rule *config.Rule) iter.Seq[reading] {
	return func(yield func(reading) bool) {
		faults, counts := k.Faults[rule.Name], map[string]int{}
		for at := range faults {
			counts[at.Node]++
		}
		var gauges []monitor.Gauge
		for i, n := range k.followed.Nodes {
			snapshot := k.samples[i].Snapshot
			if snapshot == nil || k.samples[i].judged && counts[n.Name] == 0 || !rule.CoversNode(n.Name) {
				continue
			}
			if rule.When.Gauge == config.Unwritable {
				gauges = k.unwritable(gauges[:0], rule, n.Name, snapshot)
			} else {
				gauges = snapshot.Gauges.Append(gauges[:0], rule.When.Gauge)
			}
			for _, g := range gauges {
				r := reading{place: place{n.Name, words.Line(g.Item)}, began: snapshot.Time, at: snapshot.Time, value: g.Value,
					bad: rule.When.Beyond(g.Value, rule.When.Limit), well: !rule.When.Beyond(g.Value, rule.Clear), spared: isSpared(rule, g)}
				if g.Name == config.Unwritable {
					if r.bad, r.well, r.note = g.Value > 0, g.Value == 0, "writable"; r.bad {
						r.note = "is read-only, or gives errors"
					}
				}
				if faults[r.place] == nil {
					if !r.bad || counts[n.Name] >= mostItems || !rule.CoversItem(r.Item) {
						continue
					}
					counts[n.Name]++
				}
				if !yield(r) {
					return
				}
			}
		}
		if rule.When.Kind().Item != "mount" {
			return
		}
		for at, f := range faults {
			if f.known {
				continue
			}
			if snapshot := k.Latest(at.Node); snapshot != nil && isUnmounted(snapshot, at.Item) &&
				!yield(reading{place: at, well: true, began: snapshot.Time, at: snapshot.Time, note: "no longer mounted"}) {
				return
			}
		}
	}
}

// isSpared keeps a full file server, or equal /boot partitions, from draining a whole cluster.
func isSpared(rule *config.Rule, g monitor.Gauge) bool {
	return rule.Only == nil && g.Name != "mount_hung" && (g.Shared || strings.HasPrefix(g.Item+"/", "/boot/") || g.Item == "/dev/shm")
}

// isUnmounted tells a mount that is gone from one that does not answer, and from a node that says nothing of its mounts.
func isUnmounted(s *monitor.Snapshot, mount string) bool {
	mounts := s.Gauges.Append(nil, "disk_used", "inodes_used", "mount_hung")
	return mounts != nil && !slices.ContainsFunc(mounts, func(g monitor.Gauge) bool { return words.Line(g.Item) == mount })
}
