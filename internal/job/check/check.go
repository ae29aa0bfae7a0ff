// Package check judges nodes: each against what is expected of it, and those of which
// nothing is against their majority.
//
// A node is OK only if all that it was to be tested for was read and found right. One with
// findings is Failed. One that gave no facts has the state of that, and no vote.
package check

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/inspect"
	"github.com/huddle-hpc/huddle/internal/tree"
)

// A Kind is a sort of finding.
type Kind string

// The kinds.
const (
	// Fault is something that is not as it should be.
	Fault Kind = "fault"
	// Unknown is something that could not be examined.
	Unknown Kind = "unknown"
	// Differs is something in which the node is not like the majority.
	Differs Kind = "differs"
	// Split is something in which nodes differ with no majority.
	Split Kind = "no_majority"
)

// A Finding is one reason why a node is not OK. Its texts may come from the node.
type Finding struct {
	Kind  Kind   `json:"kind"`
	Check string `json:"check"`
	// Item is the mount, link, unit or script, if it is about one.
	Item string `json:"item,omitempty"`
	Text string `json:"text"`
}

func (f Finding) String() string { return strings.TrimSpace(f.Check+": "+f.Item) + " " + f.Text }

// Findings are also the error of a node that has some.
type Findings []Finding

func (all Findings) Error() string {
	var texts []string
	for _, f := range all {
		texts = append(texts, f.String())
	}
	return strings.Join(texts, "; ")
}

// Options are all optional.
type Options struct {
	// Expect stands in for each node's own file.
	Expect *inspect.Expect
	// Compare sets every node against the majority, and not only those without expectations.
	Compare bool
	// Ignore adds to that of the expectations.
	Ignore []string
	// Fanout is as in cluster.Command. Done is called as each node's facts come, before it is judged.
	Fanout int
	Done   func(cluster.Result)
}

func (o Options) question() inspect.Question {
	return inspect.Question{Expect: o.Expect, Everything: o.Compare, Ignore: o.Ignore}
}

// A Report is one node's. If it has findings, they are its Err too.
type Report struct {
	cluster.Result
	Findings Findings
	// Expected says that it was tested against expectations, and Compared against other nodes.
	Expected, Compared bool
}

// An examination is a node that gave its facts.
type examination struct {
	inspect.Facts
	// expect is never nil. expected says whether anybody wrote it.
	expect   *inspect.Expect
	expected bool
	compared bool
	offset   inspect.Offset
	findings Findings
}

func (o Options) examination(facts inspect.Facts) *examination {
	return &examination{Facts: facts, expect: o.question().Expects(facts.Own), expected: o.Expect != nil || facts.Own != nil}
}

func (x *examination) add(kind Kind, check, item, format string, args ...any) {
	if !x.expect.Ignores(check, item) {
		x.findings = append(x.findings, Finding{kind, check, item, fmt.Sprintf(format, args...)})
	}
}

// clockTries is how often the time is asked again, if the round trip was too long to tell.
const clockTries = 5

func (o Options) examine(ctx context.Context, stream *link.Stream) (*examination, service.Outcome) {
	facts, offset, outcome := inspect.Take(ctx, stream, o.question())
	x := o.examination(facts)
	x.offset = offset
	for try := 0; try < clockTries && outcome.Err == nil && x.clockInDoubt(); try++ {
		_, x.offset, outcome = inspect.Take(ctx, stream, inspect.Question{ClockOnly: true})
		outcome.Started = true
	}
	if outcome.Err != nil {
		return nil, outcome
	}
	x.judge()
	return x, outcome
}

// Nodes checks a cluster's nodes. It returns them in the cluster's order, and an error as Cluster.Run does.
func Nodes(ctx context.Context, c *cluster.Cluster, o Options) ([]Report, error) {
	examined := make([]*examination, len(c.Nodes()))
	results, err := c.Do(ctx, cluster.Work{
		Service: inspect.Name, Fanout: o.Fanout, Done: o.Done,
		On: func(ctx context.Context, rank int, contact tree.Contact, _ *cluster.Result) (outcome service.Outcome) {
			examined[rank], outcome = o.examine(ctx, contact.Stream)
			return outcome
		},
	})
	if results == nil {
		return nil, err
	}
	compare(slices.DeleteFunc(slices.Clone(examined), func(x *examination) bool { return x == nil || x.expected && !o.Compare }))
	reports := make([]Report, len(results))
	for rank, x := range examined {
		if reports[rank].Result = results[rank]; x != nil {
			reports[rank] = x.report(results[rank])
		}
	}
	return reports, Failures(reports)
}

// Here checks this machine, under this name. It has no other clock to test its own by.
func Here(ctx context.Context, name string, o Options) Report {
	began := time.Now()
	x := o.examination((&inspect.Node{Root: "/"}).Gather(ctx, o.question()))
	if err := context.Cause(ctx); err != nil {
		return Report{Result: cluster.Result{Node: name, State: cluster.Cancelled, Exit: -1, Err: err}}
	}
	x.judge()
	return x.report(cluster.Result{Node: name, State: cluster.OK, Started: true, Duration: time.Since(began)})
}

// Unread is the report of a node whose file of expectations could not be used.
func Unread(name string, err error) Report {
	x := Options{}.examination(inspect.Facts{Unknown: map[string]string{inspect.File: err.Error()}})
	x.judge()
	return x.report(cluster.Result{Node: name})
}

func (x *examination) report(result cluster.Result) Report {
	if len(x.findings) > 0 {
		result.State, result.Exit, result.Err = cluster.Failed, -1, x.findings
	}
	return Report{result, x.findings, x.expected, x.compared}
}

// Failures returns a *cluster.Error with the nodes that are not OK, or nil.
func Failures(reports []Report) error {
	var failure cluster.Error
	for _, r := range reports {
		if r.State != cluster.OK {
			failure.Results = append(failure.Results, r.Result)
		}
	}
	if failure.Results == nil {
		return nil
	}
	return &failure
}
