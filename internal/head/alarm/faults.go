package alarm

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

const (
	// mostItems bounds the faults that one node can have under one rule.
	mostItems = 32
	// A fault joins an alarm of its rule that is no older than this.
	joinWithin = time.Minute
	// A fault that is back so soon takes twice as long to clear as it last did.
	relapseWithin, mostRelapses = 15 * time.Minute, 5
)

// A place is a node, or an item of one.
type place struct{ Node, Item string }

type fault struct {
	place
	Gauge, When string
	// Alarm is zero until it fires.
	Alarm        int
	Since, Fired time.Time
	Value        float64
	Note         string `json:",omitempty"`
	// Told says that its notice was made, which a silence puts off.
	Told     bool
	Relapses int `json:",omitempty"`
	// Spared says that it is no reason to drain its node.
	Spared bool `json:",omitempty"`

	// known says that the last look saw it, and seen when one last did.
	known bool
	seen  time.Time
	// turned is when it became bad if it has not fired, and else when it became well, if it is.
	turned time.Time
}

type relapse struct {
	resolved time.Time
	count    int
}

// judge moves a rule's faults on. Those that turn within window of each other go together.
func (k *Keeper) judge(rule *config.Rule, readings iter.Seq[reading], window time.Duration, now time.Time) {
	if k.Faults[rule.Name] == nil {
		k.Faults[rule.Name] = map[place]*fault{}
	}
	if k.relapses[rule.Name] == nil {
		k.relapses[rule.Name] = map[place]relapse{}
	}
	faults, relapses := k.Faults[rule.Name], k.relapses[rule.Name]
	maps.DeleteFunc(relapses, func(_ place, r relapse) bool { return now.Sub(r.resolved) > relapseWithin })
	for _, f := range faults {
		f.known = false
	}
	when := rule.When.String()
	for r := range readings {
		observe(faults, rule, when, r)
	}
	var rising, clearing []*fault
	for at, f := range faults {
		switch {
		case f.Alarm == 0 && !f.known && now.Sub(f.seen) > time.Minute+k.followed.Monitor.Every:
			delete(faults, at)
		case f.Alarm == 0:
			rising = append(rising, f)
		case !f.known:
			f.turned = time.Time{}
		case !f.turned.IsZero():
			clearing = append(clearing, f)
		}
	}
	cleared := gather(clearing, func(f *fault) time.Duration { return rule.ClearFor << f.Relapses }, max(window, min(rule.ClearFor, time.Minute)), now)
	for _, f := range cleared {
		relapses[f.place] = relapse{now, min(f.Relapses+1, mostRelapses)}
	}
	k.end(rule.Name, cleared, Resolved, now)
	k.fire(rule, gather(rising, func(*fault) time.Duration { return rule.For }, window, now), now)

	untold := pick(faults, func(f *fault) bool {
		return f.Alarm != 0 && !f.Told && f.known && f.turned.IsZero() && !k.quiet.Silenced(rule.Name, f.Node, now)
	})
	for _, group := range byAlarm(untold) {
		for _, f := range group {
			f.Told = true
		}
		k.tell(describe(rule.Name, group, Firing), now)
		k.wakeDrains()
	}
}

func observe(faults map[place]*fault, rule *config.Rule, when string, r reading) {
	f := faults[r.place]
	switch {
	case f == nil && !r.bad:
		return
	case f == nil:
		f = &fault{place: r.place, Gauge: rule.When.Gauge, Since: r.began, turned: r.began}
		faults[r.place] = f
	case f.Alarm == 0 && !r.bad:
		delete(faults, r.place)
	case f.Alarm == 0:
	case !r.well:
		f.turned = time.Time{}
	case f.turned.IsZero():
		f.turned = r.began
	}
	f.known, f.seen, f.Value, f.Note = true, r.at, r.value, r.note
	if r.bad {
		f.When, f.Spared = when, r.spared
	}
}

// gather returns the faults that were seen to hold for long enough, once those that
// turned within window of the first have too. It does not wait long for them.
func gather(faults []*fault, hold func(*fault) time.Duration, window time.Duration, now time.Time) []*fault {
	isRipe := func(f *fault) bool { return f.known && f.seen.Sub(f.turned) >= hold(f) }
	ripe := slices.DeleteFunc(slices.Clone(faults), func(f *fault) bool { return !isRipe(f) })
	if len(ripe) == 0 {
		return nil
	}
	first := slices.MinFunc(ripe, func(a, b *fault) int { return a.turned.Compare(b.turned) })
	isNear := func(f *fault) bool { return f.known && !isRipe(f) && f.turned.Sub(first.turned).Abs() <= window }
	if age := now.Sub(first.turned); age < window || age < hold(first)+2*window && slices.ContainsFunc(faults, isNear) {
		return nil
	}
	return ripe
}

func (k *Keeper) fire(rule *config.Rule, faults []*fault, now time.Time) {
	if faults == nil {
		return
	}
	id, fired := 0, now
	for _, f := range k.Faults[rule.Name] {
		if f.Alarm > id && now.Sub(f.Fired) < joinWithin {
			id, fired = f.Alarm, f.Fired
		}
	}
	if id == 0 {
		k.LastAlarm++
		id = k.LastAlarm
	}
	for _, f := range faults {
		f.Alarm, f.Fired, f.turned, f.Relapses = id, fired, time.Time{}, k.relapses[rule.Name][f.place].count
	}
	k.changed = true
	k.Log(describe(rule.Name, faults, Firing).logLine())
}

// end takes faults away. Whoever heard of one hears of its end, silence or not.
func (k *Keeper) end(rule string, faults []*fault, how State, now time.Time) {
	for _, f := range faults {
		delete(k.Faults[rule], f.place)
	}
	for _, group := range byAlarm(faults) {
		ended := describe(rule, group, how)
		ended.Ended = now
		k.History, k.changed = keepLast(append(k.History, ended), mostHistory), true
		k.Log(ended.logLine())
		if told := slices.DeleteFunc(group, func(f *fault) bool { return !f.Told }); len(told) > 0 {
			ended = describe(rule, told, how)
			ended.Ended = now
			k.tell(ended, now)
		}
		k.wakeDrains()
	}
}

func pick(faults map[place]*fault, is func(*fault) bool) (picked []*fault) {
	for _, f := range faults {
		if is(f) {
			picked = append(picked, f)
		}
	}
	return picked
}

// byAlarm groups those that have fired, the oldest alarm first.
func byAlarm(faults []*fault) (groups [][]*fault) {
	byID := map[int][]*fault{}
	for _, f := range faults {
		if f.Alarm != 0 {
			byID[f.Alarm] = append(byID[f.Alarm], f)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		groups = append(groups, byID[id])
	}
	return groups
}
