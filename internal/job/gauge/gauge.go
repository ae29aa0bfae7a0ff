// Package gauge answers whether a cluster is as fast as it should be. [Measure] returns
// a [Run], which can be stored, compared with an earlier one, and drawn by package plot.
//
// A node is judged against the median of the run, which a minority cannot move. Only a
// node that was measured, and had something to be compared with, is ever called [OK].
// Figures are in base units: bits, bytes or operations a second, and seconds.
package gauge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/service/gauge"
)

// A Kind is one benchmark.
type Kind string

// The kinds.
const (
	Net    Kind = "net"
	CPU    Kind = "cpu"
	Memory Kind = "memory"
	Disk   Kind = "disk"
	HPL    Kind = "hpl"
)

// Options say how to measure. Start from [Defaults].
type Options struct {
	// Time is the length of a measurement: for Net, of one direction of one pair.
	Time time.Duration
	// Tolerance is how many percent a figure may lie below the median or an earlier run.
	Tolerance int
	// Fanout, unless it is zero, is the most nodes that are measured at once. HPL has none.
	Fanout int
	// Progress, if set, is told of each step as it begins.
	Progress func(step string)

	// Folder and Size, in bytes, place and bound the file of Disk.
	Folder string
	Size   int64

	// Ranks and Order, unless they are zero, fix the ranks and the matrix of HPL. Small
	// picks a matrix that is solved in moments.
	Ranks, Order int
	Small        bool
	// Environment is the user's, for the ranks.
	Environment []string
}

// Defaults returns the options that suit a kind.
func Defaults(kind Kind) Options {
	return map[Kind]Options{
		Net:    {Time: time.Second, Tolerance: 20},
		CPU:    {Time: 2 * time.Second, Tolerance: 10},
		Memory: {Time: 2 * time.Second, Tolerance: 15},
		Disk:   {Time: 4 * time.Second, Tolerance: 30, Folder: "/var/tmp", Size: 1 << 30},
		HPL:    {Tolerance: 10},
	}[kind]
}

// Check says why Measure would refuse.
func (o Options) Check(kind Kind, nodes int) error {
	switch {
	case kind.Metrics() == nil:
		return fmt.Errorf("there is no benchmark called %.40q", kind)
	case o.Tolerance < 1 || o.Tolerance > 99:
		return errors.New("the tolerance must be from 1 to 99 percent")
	case kind != HPL && (o.Time < 10*time.Millisecond || o.Time > gauge.MaxTime):
		return fmt.Errorf("the time must be from 10ms to %v", gauge.MaxTime)
	case kind == Net && (nodes < 2 || o.Fanout == 1):
		return errors.New("a link can only be measured with two nodes at once, or more")
	case kind == Disk && o.Size < gauge.Block:
		return errors.New("the size must be at least 1M")
	case kind == Disk && o.Folder == "":
		return errors.New("the folder's name is empty")
	case kind == HPL && o.Fanout > 0:
		return errors.New("hpl needs all its nodes at once, and takes no fanout")
	}
	return nil
}

// Measure runs a benchmark on a cluster that is not one-off. After an error nothing was
// measured: the options were bad. What goes wrong later, the end of ctx too, is in the Run.
func Measure(ctx context.Context, c *cluster.Cluster, kind Kind, o Options) (*Run, error) {
	if err := o.Check(kind, len(c.Nodes())); err != nil {
		return nil, err
	}
	if o.Progress == nil {
		o.Progress = func(string) {}
	}
	r := newRun(kind, c.Nodes(), o.Tolerance)
	switch kind {
	case Net:
		r.measureNet(ctx, c, o)
	case HPL:
		if err := r.measureHPL(ctx, c, o); err != nil {
			return nil, err
		}
	default:
		r.measureEach(ctx, c, o)
	}
	return r, nil
}

// A Verdict is what a run makes of a node.
type Verdict string

// The verdicts.
const (
	OK         Verdict = "ok"
	Fast       Verdict = "fast"       // well above the median, so the others may be the slow ones
	Slow       Verdict = "slow"       // below the median or the earlier run
	Suspect    Verdict = "suspect"    // part of something bad, for which another may be to blame
	Unjudged   Verdict = "unjudged"   // measured, with nothing to compare it with
	Unmeasured Verdict = "unmeasured" // there are no figures
)

// A Run is the outcome of a benchmark. Nodes wrote some of its text.
type Run struct {
	Format    int       `json:"format"`
	Kind      Kind      `json:"bench"`
	Time      time.Time `json:"time"`
	Tolerance int       `json:"tolerance"`
	// Setting is what should be equal in runs that are compared, such as the folder.
	Setting string             `json:"setting,omitempty"`
	Nodes   []Node             `json:"nodes"`
	Medians map[string]float64 `json:"medians,omitempty"`
	Flows   []Flow             `json:"flows,omitempty"`
	Sweep   *Sweep             `json:"sweep,omitempty"`
	Linpack *Linpack           `json:"hpl,omitempty"`
	// Findings are what is wrong, and Notes what else the reader should know.
	Findings []string `json:"findings,omitempty"`
	Notes    []string `json:"notes,omitempty"`
	// Earlier is set by Compare.
	Earlier *Run `json:"earlier,omitempty"`
}

// A Node is one node's part in a Run.
type Node struct {
	Name    string             `json:"node"`
	State   cluster.State      `json:"state"`
	Error   string             `json:"error,omitempty"`
	Verdict Verdict            `json:"verdict"`
	Values  map[string]float64 `json:"values,omitempty"` // by Metric.Key
	InRAM   bool               `json:"in_ram,omitempty"`
}

func newRun(kind Kind, names []string, tolerance int) *Run {
	r := &Run{Format: format, Kind: kind, Time: time.Now().UTC().Truncate(time.Second), Tolerance: tolerance}
	for _, name := range names {
		r.Nodes = append(r.Nodes, Node{Name: name, State: cluster.OK, Verdict: Unmeasured})
	}
	return r
}

// Results says how the work ended on each node, whatever its figures.
func (r *Run) Results() (results []cluster.Result) {
	for _, n := range r.Nodes {
		result := cluster.Result{Node: n.Name, State: n.State}
		if n.State != cluster.OK {
			result.Err = errors.New(cmp.Or(n.Error, string(n.State)))
		}
		results = append(results, result)
	}
	return results
}

// Measured says whether the run has any figure.
func (r *Run) Measured() bool {
	return r.Linpack != nil || slices.ContainsFunc(r.Nodes, func(n Node) bool { return len(n.Values) > 0 })
}

func (n *Node) ended(result cluster.Result) {
	if result.State != cluster.OK {
		*n = Node{Name: n.Name, State: result.State, Error: result.Cause(), Verdict: Unmeasured}
	}
}
