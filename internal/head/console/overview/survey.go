package overview

import (
	"context"
	"math"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/alarm"
	"github.com/huddle-hpc/huddle/internal/head/batch"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/monitor/gauges"
	"github.com/huddle-hpc/huddle/internal/head/status"
	"github.com/huddle-hpc/huddle/internal/slurm"
	"github.com/huddle-hpc/huddle/nodeset"
)

// A State is how a node stands, in one word.
type State string

// The states. A node has the first that fits.
const (
	Down      State = "down"       // it was ready
	Unseen    State = "unseen"     // the head has never heard from it
	Booting   State = "booting"    // or stuck in its boot
	Stale     State = "stale"      // the head is logged in, but has no recent sample
	Drained   State = "drained"    // Slurm gives it no new jobs until it is resumed
	SlurmDown State = "slurm_down" // it runs, but Slurm has it as down or not responding
	Up        State = "up"
)

// A survey is all nodes at one moment. It never changes.
type survey struct {
	time        time.Time
	cluster     *config.Cluster
	monitored   bool
	nodes       []surveyed
	places      map[string]int
	states      map[State]int
	totals      []Total
	slurm       *batch.View
	batch       Batch
	alarms      []alarm.Alarm
	alarmsError string
}

type surveyed struct {
	*status.Node
	state State
	// values are as gauges.Summarize has them, and nil without a recent sample.
	values []float64
	slurm  *slurm.Node
	alarms []*alarm.Alarm
}

func (s *service) survey() (*survey, error) {
	return s.surveys.get("", api.None{}, func(*survey) (*survey, error) { return s.takeSurvey(), nil })
}

func (s *service) takeSurvey() *survey {
	view, c := s.Slurm.View(context.Background()), s.Served()
	now := &survey{time: time.Now(), cluster: c, monitored: !c.Head.Off[config.Monitor], slurm: view, batch: batchOf(view),
		nodes: make([]surveyed, len(c.Nodes)), places: make(map[string]int, len(c.Nodes)), states: map[State]int{}}
	described := status.Describe(s.Paths, c.Nodes, s.Board.All(), true)
	for i, n := range c.Nodes {
		now.nodes[i].Node, now.places[n.Name] = &described[i], i
		if snapshot := s.Monitor.Latest(n.Name); snapshot != nil && described[i].Stage == board.Ready {
			now.nodes[i].values = gauges.Summarize(snapshot.Gauges)
		}
	}
	for i := range view.Nodes {
		if n := now.node(view.Nodes[i].Name); n != nil {
			n.slurm = &view.Nodes[i]
		}
	}
	report, err := s.Alarms.Report(false)
	if now.alarms = report.Alarms; err != nil {
		now.alarmsError = err.Error()
	}
	for i, a := range now.alarms {
		set, _ := nodeset.Parse(a.Nodes) // it was folded from names
		for name := range set.All() {
			if n := now.node(name); n != nil {
				n.alarms = append(n.alarms, &now.alarms[i])
			}
		}
	}
	for i := range now.nodes {
		now.nodes[i].state = now.nodes[i].judge(now.monitored)
		now.states[now.nodes[i].state]++
	}
	now.totals = totalsOf(now.nodes)
	return now
}

func (s *survey) node(name string) *surveyed {
	if at, found := s.places[name]; found {
		return &s.nodes[at]
	}
	return nil
}

func (n *surveyed) judge(monitored bool) State {
	switch {
	case n.Stage == board.Lost:
		return Down
	case n.Stage == status.Unseen:
		return Unseen
	case n.Stage != board.Ready:
		return Booting
	case monitored && n.values == nil:
		return Stale
	case n.slurm == nil:
		return Up
	case n.slurm.Drained():
		return Drained
	case isDown(n.slurm):
		return SlurmDown
	}
	return Up
}

func isDown(n *slurm.Node) bool {
	return strings.HasSuffix(n.State, "*") || strings.HasPrefix(n.State, "down") || strings.HasPrefix(n.State, "fail") || strings.HasPrefix(n.State, "unknown")
}

// A Total is one gauge over the nodes that have a recent value of it.
type Total struct {
	Gauge string      `json:"gauge"`
	Unit  gauges.Unit `json:"unit"`
	Nodes int         `json:"nodes"`
	Sum   float64     `json:"sum"`
	Mean  float64     `json:"mean"`
	Max   float64     `json:"max"`
}

func totalsOf(nodes []surveyed) []Total {
	totals := []Total{}
	for at, kind := range gauges.Names {
		t := Total{Gauge: kind.Name, Unit: kind.Unit, Max: math.Inf(-1)}
		for i := range nodes {
			if value, has := nodes[i].value(at); has {
				t.Nodes, t.Sum, t.Max = t.Nodes+1, t.Sum+value, max(t.Max, value)
			}
		}
		if t.Nodes > 0 {
			t.Sum, t.Mean = rounded(t.Sum), rounded(t.Sum/float64(t.Nodes))
			totals = append(totals, t)
		}
	}
	return totals
}

// value takes a place in gauges.Names. A node may send any number, and one that overflowed a sum would spoil all's JSON.
func (n *surveyed) value(at int) (_ float64, has bool) {
	if n.values == nil || math.IsNaN(n.values[at]) || math.Abs(n.values[at]) > 1e30 {
		return 0, false
	}
	return rounded(n.values[at]), true
}

// rounded drops the digits that would make up most of an answer.
func rounded(value float64) float64 { return math.Round(value*100) / 100 }
