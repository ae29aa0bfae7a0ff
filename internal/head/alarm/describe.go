package alarm

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/words"
	"github.com/huddle-hpc/huddle/nodeset"
)

const mostDetails = 20

// A State is that of an alarm.
type State string

// The states.
const (
	Firing   State = "firing"
	Silenced State = "silenced" // it fires, and all its nodes are silenced
	Resolved State = "resolved"
	// Withdrawn is the end of one whose nodes were not seen to be well.
	Withdrawn State = "withdrawn"
	Trial     State = "test"
)

// An Alarm is one rule's faults on some nodes. Sets are folded.
type Alarm struct {
	ID    int       `json:"id"`
	Rule  string    `json:"rule"`
	When  string    `json:"when"`
	State State     `json:"state"`
	Nodes string    `json:"nodes"`
	Count int       `json:"count"`
	Since time.Time `json:"since"`
	Ended time.Time `json:"ended,omitzero"`
	// Details has the first few faults.
	Details []Detail `json:"details,omitempty"`
	// Silenced are those of Nodes that are, and NoData those of which nothing is known now.
	Silenced string `json:"silenced,omitempty"`
	NoData   string `json:"no_data,omitempty"`
}

// A Detail is what was last seen of one fault. Item and Note may be a node's words.
type Detail struct {
	Node  string   `json:"node"`
	Item  string   `json:"item,omitempty"`
	Value *float64 `json:"value,omitempty"`
	Unit  string   `json:"unit,omitempty"`
	Note  string   `json:"note,omitempty"`
}

func (d Detail) String() string {
	text := d.Note
	if d.Value != nil {
		text = strconv.FormatFloat(math.Round(*d.Value*100)/100, 'f', -1, 64) + d.Unit
	}
	return strings.TrimSpace(d.Node+" "+d.Item) + ": " + text
}

func describe(rule string, faults []*fault, state State) Alarm {
	slices.SortFunc(faults, func(a, b *fault) int {
		return cmp.Or(len(a.Node)-len(b.Node), cmp.Compare(a.Node, b.Node), cmp.Compare(a.Item, b.Item))
	})
	first, nodes := slices.MinFunc(faults, func(a, b *fault) int { return a.Since.Compare(b.Since) }), nodesOf(faults)
	a := Alarm{ID: first.Alarm, Rule: rule, When: first.When, State: state, Nodes: nodes.String(), Count: nodes.Len(), Since: first.Since}
	for _, f := range faults[:min(len(faults), mostDetails)] {
		d := Detail{Node: f.Node, Item: f.Item, Note: words.Line(f.Note)}
		if f.Note == "" {
			d.Value, d.Unit = new(f.Value), string(config.Condition{Gauge: f.Gauge}.Kind().Unit)
		}
		a.Details = append(a.Details, d)
	}
	return a
}

func nodesOf(faults []*fault) nodeset.Set {
	var b nodeset.Builder
	for _, f := range faults {
		b.Add(f.Node)
	}
	return b.Set()
}

// summary has none of a node's own words.
func (a Alarm) summary() string {
	if a.State == Trial {
		return fmt.Sprintf("this is a test of %s (%s)", a.Rule, a.When)
	}
	return fmt.Sprintf("%s (%s) is %s on %s", a.Rule, a.When, a.State, briefly(a.Nodes, a.Count))
}

func briefly(nodes string, count int) string {
	if len(nodes) > 1000 {
		return fmt.Sprint(count, " nodes")
	}
	return nodes
}

func (a Alarm) logLine() string { return fmt.Sprintf("alarm %d: %s", a.ID, a.summary()) }

// A Failure is that of an action, or of storing.
type Failure struct {
	Action Action    `json:"action"`
	Rule   string    `json:"rule,omitempty"`
	Alarm  int       `json:"alarm,omitempty"`
	Time   time.Time `json:"time"`
	Error  string    `json:"error"`
	Tries  int       `json:"tries"`
	// Retrying is false once it was given up.
	Retrying bool `json:"retrying"`
}

func (f Failure) String() string {
	subject, outcome := cmp.Or(f.Rule, "alarms"), "failed, and is tried again"
	if f.Alarm != 0 {
		subject = fmt.Sprintf("alarm %d, %s", f.Alarm, f.Rule)
	}
	if !f.Retrying && f.Tries > 1 {
		outcome = fmt.Sprintf("was given up after %d tries", f.Tries)
	} else if !f.Retrying {
		outcome = "was given up"
	}
	return fmt.Sprintf("%s: %s %s: %s", subject, f.Action, outcome, f.Error)
}
