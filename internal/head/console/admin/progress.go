package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/stored"
	"github.com/huddle-hpc/huddle/nodeset"
)

const keptLines, longestLine = 300, 1000

// An Outcome is how some nodes have ended alike.
type Outcome struct {
	Nodes string `json:"nodes"`
	Count int    `json:"count"`
	// State is a cluster.State, or one of those below.
	State cluster.State `json:"state"`
	Text  string        `json:"text"`
}

const (
	// later is for a node that has yet to get a change, by no fault.
	later cluster.State = "later"
	// slow is for one that was measured, and found so.
	slow cluster.State = "slow"
)

func (o Outcome) isFault() bool { return o.State != cluster.OK && o.State != later && o.State != slow }

// ends has each node's outcome.
type ends map[string]Outcome

// add joins the words that are not empty.
func (e ends) add(node string, state cluster.State, err error, words ...string) {
	if err != nil {
		words = append(words, err.Error())
	}
	text := cmp.Or(strings.Join(slices.DeleteFunc(slices.Clone(words), func(w string) bool { return w == "" }), "; "), string(state))
	e[node] = Outcome{State: state, Text: fmt.Sprintf("%.*s", longestLine, text)}
}

// folded tells equal outcomes once, and faults first.
func (e ends) folded() []Outcome {
	alike, outcomes := map[Outcome][]string{}, []Outcome{}
	for node, o := range e {
		alike[o] = append(alike[o], node)
	}
	for o, nodes := range alike {
		o.Nodes, o.Count = nodeset.Of(nodes...).String(), len(nodes)
		outcomes = append(outcomes, o)
	}
	rank := map[bool]int{true: 0, false: 1}
	slices.SortFunc(outcomes, func(a, b Outcome) int {
		return cmp.Or(rank[a.isFault()]-rank[b.isFault()], strings.Compare(a.Nodes, b.Nodes))
	})
	return outcomes
}

// progress is a task while it runs. It is safe for concurrent use.
type progress struct {
	path   string
	log    func(string)
	cancel context.CancelCauseFunc
	nodes  nodeset.Set

	mu   sync.Mutex
	task Task
	ends ends
	// changed says that task lacks some of ends.
	changed bool
	saving  *time.Timer
	partial string
}

// update has the task stored within a second.
func (p *progress) update(change func(*Task)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if change(&p.task); p.saving == nil {
		p.saving = time.AfterFunc(time.Second, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if p.saving = nil; p.task.State == running {
				p.save()
			}
		})
	}
}

func (p *progress) save() {
	if err := stored.Write(p.path, p.folded()); err != nil {
		p.log("a task's progress is not stored: " + err.Error())
	}
}

func (p *progress) say(line string) { _, _ = p.Write([]byte(line + "\n")) }

// Write takes what tools print.
func (p *progress) Write(text []byte) (int, error) {
	p.update(func(t *Task) {
		lines := strings.Split(p.partial+string(text), "\n")
		for i, line := range lines {
			line = line[strings.LastIndex(strings.TrimRight(line, "\r"), "\r")+1:] // as a terminal would show it
			if p.partial = fmt.Sprintf("%.*s", longestLine, line); i < len(lines)-1 && strings.TrimSpace(line) != "" {
				t.Log = append(t.Log[max(0, len(t.Log)+1-keptLines):], strings.TrimRight(p.partial, "\r"))
			}
		}
	})
	return len(text), nil
}

func (p *progress) report(node string, state cluster.State, err error, words ...string) {
	p.update(func(*Task) {
		p.ends.add(node, state, err, words...)
		p.changed = true
	})
}

func (p *progress) end(err error, wasCancelled bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := &p.task
	t.State, t.Ended, t.Cancellable = done, time.Now(), false
	if err != nil {
		t.Error = err.Error()
	}
	if now := p.folded(); err != nil || now.Waiting != "" || slices.ContainsFunc(now.Outcomes, Outcome.isFault) {
		if t.State = failed; wasCancelled {
			t.State = cancelled
		}
		p.log(fmt.Sprintf("console: task %d of %s: %s", t.ID, t.By, t.State))
	}
	p.save()
}

func (p *progress) snapshot() Task {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.folded()
}

// folded needs the lock.
func (p *progress) folded() Task {
	if p.changed {
		waiting := p.nodes.Difference(nodeset.Of(slices.Collect(maps.Keys(p.ends))...))
		p.task.Outcomes, p.task.Waiting, p.task.Finished, p.task.Total = p.ends.folded(), waiting.String(), len(p.ends), len(p.ends)+waiting.Len()
		p.changed = false
	}
	t := p.task
	t.Log = list(t.Log)
	return t
}
