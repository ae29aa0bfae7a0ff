package alarm

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/huddle-hpc/huddle/internal/slurm"
	"github.com/huddle-hpc/huddle/nodeset"
)

// Drains are made again, since Slurm may have been set up or a person's drain lifted meanwhile.
const drainAgain, drainRetry = time.Minute, 10 * time.Second

func (k *Keeper) wakeDrains() {
	select {
	case k.drainsDue <- struct{}{}:
	default:
	}
}

func (k *Keeper) keepDrains(ctx context.Context) {
	for again := (<-chan time.Time)(nil); ; { // the first step wakes it
		select {
		case <-ctx.Done():
			return
		case <-k.drainsDue:
		case <-again:
		}
		pause := drainAgain
		for _, change := range k.planDrains() {
			if k.changeDrains(ctx, change) != nil {
				pause = drainRetry
			}
		}
		again = time.After(pause)
	}
}

type drainChange struct {
	rule, reason   string
	drain, release []string
}

// planDrains stores the nodes that it is about to drain, so that a kill leaves none behind.
func (k *Keeper) planDrains() (changes []drainChange) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for rule := range k.Faults {
		if k.Held[rule] == nil {
			k.Held[rule] = map[string]bool{}
		}
	}
	now := time.Now()
	for name, held := range k.Held {
		change, unwanted := drainChange{rule: name}, maps.Clone(held)
		if rule, err := k.followed.Rule(name); err == nil && rule.Drain {
			change.reason = rule.When.String()
			for _, f := range pick(k.Faults[name], func(f *fault) bool { return f.Alarm != 0 && !f.Spared }) {
				if delete(unwanted, f.Node); f.Told && !k.quiet.Silenced(name, f.Node, now) {
					k.changed = k.changed || !held[f.Node]
					change.drain, held[f.Node] = append(change.drain, f.Node), true
				}
			}
		}
		change.release = slices.Collect(maps.Keys(unwanted))
		if changes = append(changes, change); len(held) == 0 {
			delete(k.Held, name)
		}
	}
	k.store()
	return changes
}

func (k *Keeper) changeDrains(ctx context.Context, c drainChange) error {
	var drainErr, releaseErr error
	owner, isNamed := "alarm "+c.rule, k.Served().NamesSlurm()
	unlessAbsent := func(err error) error {
		if !isNamed && errors.Is(err, slurm.ErrAbsent) {
			return nil
		}
		return err
	}
	if c.drain != nil {
		drainErr = unlessAbsent(k.Slurm().Drain(ctx, nodeset.Of(c.drain...).String(), owner, c.reason))
	}
	if c.release != nil {
		releaseErr = unlessAbsent(k.Slurm().Release(ctx, nodeset.Of(c.release...).String(), owner))
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if c.release != nil && releaseErr == nil {
		for _, node := range c.release {
			delete(k.Held[c.rule], node)
		}
		k.changed = true
		k.store()
	}
	if ctx.Err() == nil {
		k.note(trouble{string(Drain), c.rule}, drainErr)
		k.note(trouble{"release", c.rule}, releaseErr)
	}
	return errors.Join(drainErr, releaseErr)
}
