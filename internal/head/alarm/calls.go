package alarm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/alarm/quiet"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/control"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/words"
	"github.com/huddle-hpc/huddle/nodeset"
)

const listCall, testCall, dismissCall = "alarm list", "alarm test", "alarm dismiss"

// A Report is how the alarms stand. Each list has the oldest first.
type Report struct {
	// Serving is false if this is only what serve last stored.
	Serving  bool
	Alarms   []Alarm
	Silences []quiet.Silence
	Failures []Failure
}

// An Outcome is that of testing one action.
type Outcome struct {
	Action Action `json:"action"`
	Error  string `json:"error,omitempty"`
}

type dismissal struct{ Nodes, Rule string }

// Handle adds the calls that the functions below make.
func (k *Keeper) Handle(calls control.Calls) {
	control.Handle(calls, listCall, func(_ context.Context, all bool, reply func(Report) error) error {
		r, err := k.Report(all)
		if err != nil {
			return err
		}
		return reply(r)
	})
	control.Handle(calls, testCall, func(ctx context.Context, rule string, reply func(Outcome) error) error {
		return try(ctx, k.Served(), rule, reply)
	})
	control.Handle(calls, dismissCall, func(_ context.Context, d dismissal, _ func(struct{}) error) error { return k.dismiss(d) })
}

// Report has the alarms that fire, and with all also those that have ended.
func (k *Keeper) Report(all bool) (Report, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	r, err := k.report(k.Paths, all, true)
	r.Failures = slices.AppendSeq(r.Failures, maps.Values(k.troubles))
	slices.SortStableFunc(r.Failures, func(a, b Failure) int { return a.Time.Compare(b.Time) })
	return r, err
}

// List is Report for another process.
func List(ctx context.Context, p paths.Paths, all bool) (r Report, err error) {
	if err = control.Call(ctx, p, listCall, all, func(reply Report) error { r = reply; return nil }); !errors.Is(err, control.ErrNotServing) {
		return r, err
	}
	s, err := load(p)
	if err != nil {
		return r, err
	}
	return s.report(p, all, false)
}

func (s *state) report(p paths.Paths, all, serving bool) (Report, error) {
	reasons, err := quiet.Read(p)
	if err != nil {
		return Report{}, err
	}
	r, now := Report{Serving: serving, Silences: reasons.Silences}, time.Now()
	if all {
		r.Alarms = slices.Clone(s.History)
	}
	for rule, faults := range s.Faults {
		for _, group := range byAlarm(slices.Collect(maps.Values(faults))) {
			a := describe(rule, group, Firing)
			a.NoData = nodesOf(slices.DeleteFunc(slices.Clone(group), func(f *fault) bool { return f.known })).String()
			a.Silenced = nodesOf(slices.DeleteFunc(group, func(f *fault) bool { return !reasons.Silenced(rule, f.Node, now) })).String()
			if a.Silenced == a.Nodes {
				a.State = Silenced
			}
			r.Alarms = append(r.Alarms, a)
		}
	}
	slices.SortStableFunc(r.Alarms, func(a, b Alarm) int { return cmp.Compare(a.ID, b.ID) })
	for _, f := range s.GivenUp {
		if all || now.Sub(f.Time) < 24*time.Hour {
			r.Failures = append(r.Failures, f)
		}
	}
	for _, d := range s.Outbox {
		if d.Failure.Retrying {
			r.Failures = append(r.Failures, d.Failure)
		}
	}
	return r, nil
}

// Test sends a notice with no nodes by each of a rule's actions, once. It drains
// nothing. If serve runs, that does it, since its environment may differ from ours.
func Test(ctx context.Context, p paths.Paths, c *config.Cluster, rule string, take func(Outcome) error) error {
	if err := control.Call(ctx, p, testCall, rule, take); !errors.Is(err, control.ErrNotServing) {
		return err
	}
	return try(ctx, c, rule, take)
}

func try(ctx context.Context, c *config.Cluster, name string, take func(Outcome) error) error {
	rule, err := c.Rule(name)
	if err != nil {
		return err
	}
	actions, now := actionsOf(rule.Notify), time.Now()
	if actions == nil {
		return fmt.Errorf("%s tells nobody: give it or notify a command, a webhook or mail in cluster.yaml, and apply that", name)
	}
	n := noticeOf(Alarm{Rule: name, When: rule.When.String(), State: Trial, Since: now}, c.Name, now)
	for _, action := range actions {
		outcome := Outcome{Action: action}
		if err := act(ctx, action, rule.Notify, n); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			outcome.Error = words.Line(err.Error())
		}
		if err := take(outcome); err != nil {
			return err
		}
	}
	return nil
}

// Dismiss withdraws the faults of some nodes for which there is no data any more, as
// when a card was taken out. It is for one rule, or with none named for all.
func Dismiss(ctx context.Context, p paths.Paths, nodes nodeset.Set, rule string) error {
	return control.Call[struct{}](ctx, p, dismissCall, dismissal{nodes.String(), rule}, nil)
}

func (k *Keeper) dismiss(d dismissal) error {
	nodes, err := nodeset.Parse(d.Nodes)
	if err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.followed == nil {
		return errors.New("serve is only starting")
	}
	err = fmt.Errorf("%.200s has no alarm that lacks data; any other would only fire again, so silence it", d.Nodes)
	for rule, faults := range k.Faults {
		if stuck := pick(faults, func(f *fault) bool {
			return f.Alarm != 0 && !f.known && nodes.Contains(f.Node) && (d.Rule == "" || d.Rule == rule)
		}); stuck != nil {
			k.end(rule, stuck, Withdrawn, time.Now())
			err = nil
		}
	}
	k.store()
	return err
}
