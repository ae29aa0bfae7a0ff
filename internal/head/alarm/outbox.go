package alarm

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/words"
)

const (
	mostWaiting = 1000
	// Each action has its own share, so that one that hangs holds up no other.
	atOnce                   = 4
	firstPause, longestPause = 5 * time.Second, 10 * time.Minute
)

// mostTries gives a server an hour to come back. A command may have done half its work, and gets few.
var mostTries = map[Action]int{Command: 3, Webhook: 13, Mail: 13}

// A Notice tells of a change to an alarm. Its Nodes are those that have changed.
type Notice struct {
	Alarm
	// Key is the same each time that this notice is tried.
	Key     string    `json:"key"`
	Cluster string    `json:"cluster"`
	Time    time.Time `json:"time"`
	// Firing are all the nodes on which the alarm fires now.
	Firing string `json:"firing"`
	// Text is one line for people, under the name that chat services take.
	Text string `json:"text"`
}

func noticeOf(a Alarm, cluster string, now time.Time) Notice {
	return Notice{Alarm: a, Key: rand.Text(), Cluster: cluster, Time: now, Text: cluster + ": " + a.summary()}
}

// A delivery is a notice on its way by one action. Where that leads is looked up at each
// try, so no secret is stored, and mending the configuration mends the retries.
type delivery struct {
	Action  Action
	Notice  Notice
	Failure Failure `json:",omitzero"`

	due     time.Time
	running bool
}

func (k *Keeper) notify(rule string) config.Notify {
	if r, err := k.followed.Rule(rule); err == nil {
		return r.Notify
	}
	return k.followed.Notify
}

func (k *Keeper) tell(a Alarm, now time.Time) {
	n := noticeOf(a, k.followed.Name, now)
	n.Firing = nodesOf(pick(k.Faults[a.Rule], func(f *fault) bool { return f.Alarm == a.ID })).String()
	if rest := nodesOf(pick(k.Faults[a.Rule], func(f *fault) bool { return f.Alarm != 0 })); a.State != Firing && rest.Len() > 0 {
		n.Text += "; it still fires on " + briefly(rest.String(), rest.Len())
	}
	for _, action := range actionsOf(k.notify(a.Rule)) {
		k.Outbox = append(k.Outbox, &delivery{Action: action, Notice: n})
	}
	for k.changed = true; len(k.Outbox) > mostWaiting; {
		oldest := k.Outbox[slices.IndexFunc(k.Outbox, func(d *delivery) bool { return !d.running })]
		k.fail(oldest, cmp.Or(oldest.Failure.Error, "too many notices are waiting"), false)
	}
}

// dispatch starts what is due. An alarm's notices go by each action in their order.
func (k *Keeper) dispatch(ctx context.Context, working *sync.WaitGroup) {
	type line struct {
		Action
		alarm int
	}
	running, taken := map[Action]int{}, map[line]bool{}
	for _, d := range k.Outbox {
		if d.running {
			running[d.Action]++
		}
	}
	for _, d := range k.Outbox {
		l := line{d.Action, d.Notice.ID}
		if !taken[l] && !d.running && running[d.Action] < atOnce && !time.Now().Before(d.due) {
			running[d.Action]++
			d.running = true
			to := k.notify(d.Notice.Rule)
			working.Go(func() { k.deliver(ctx, d, to) })
		}
		taken[l] = true
	}
}

func (k *Keeper) deliver(ctx context.Context, d *delivery, to config.Notify) {
	var err error
	if slices.Contains(actionsOf(to), d.Action) {
		err = k.act(ctx, d.Action, to, d.Notice)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	d.running = false
	if err == nil {
		k.remove(d)
	} else if ctx.Err() == nil { // or else it is the next serve's
		d.due = time.Now().Add(min(firstPause<<d.Failure.Tries, longestPause))
		d.Failure.Tries++
		k.fail(d, words.Line(err.Error()), d.Failure.Tries < mostTries[d.Action])
	}
	k.store()
}

func (k *Keeper) fail(d *delivery, cause string, retrying bool) {
	isNews := cause != d.Failure.Error || !retrying
	d.Failure = Failure{d.Action, d.Notice.Rule, d.Notice.ID, time.Now(), cause, d.Failure.Tries, retrying}
	if k.changed = true; isNews {
		k.Log(d.Failure.String())
	}
	if !retrying {
		k.GivenUp = keepLast(append(k.GivenUp, d.Failure), mostGivenUp)
		k.remove(d)
	}
}

func (k *Keeper) remove(d *delivery) {
	k.Outbox, k.changed = slices.DeleteFunc(k.Outbox, func(other *delivery) bool { return other == d }), true
}
