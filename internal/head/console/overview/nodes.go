package overview

import (
	"net/http"
	"slices"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/alarm"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/monitor"
	"github.com/huddle-hpc/huddle/internal/head/monitor/gauges"
	"github.com/huddle-hpc/huddle/internal/head/status"
	"github.com/huddle-hpc/huddle/internal/slurm"
)

// Nodes are in the order of their names.
type Nodes struct {
	Time  time.Time `json:"time"`
	Nodes []Brief   `json:"nodes"`
}

// Brief is a node in a list.
type Brief struct {
	Node  string `json:"node"`
	Role  string `json:"role,omitempty"`
	State State  `json:"state"`
	Slurm string `json:"slurm,omitempty"`
	// Note says why it is not up.
	Note   string             `json:"note,omitempty"`
	Alarms []string           `json:"alarms,omitempty"`
	Gauges map[string]float64 `json:"gauges"`
}

func (s *service) nodes(q question) (any, error) {
	names, err := q.gauges()
	if err != nil {
		return nil, err
	}
	var wanted []int
	for at, kind := range gauges.Names {
		if names == nil || slices.Contains(names, kind.Name) {
			wanted = append(wanted, at)
		}
	}
	now, err := s.survey()
	if err != nil {
		return nil, err
	}
	chosen := now.cluster.Nodes
	if q.Has("set") {
		if chosen, err = now.cluster.Select(q.Values["set"], nil); err != nil {
			return nil, api.Errorf(http.StatusBadRequest, "%w", err)
		}
	}
	list := Nodes{now.time, make([]Brief, len(chosen))}
	for i, n := range chosen {
		list.Nodes[i] = now.node(n.Name).brief(wanted)
	}
	return list, nil
}

func (n *surveyed) brief(wanted []int) Brief {
	b := Brief{Node: n.Node.Node, Role: n.Role, State: n.state, Note: n.Trouble, Gauges: make(map[string]float64, len(wanted))}
	if n.slurm != nil {
		b.Slurm = n.slurm.State
	}
	if n.state == Drained || n.state == SlurmDown {
		b.Note = n.slurm.Reason
	} else if n.state == Booting && b.Note == "" {
		b.Note = "at the stage " + string(n.Stage)
	}
	for _, a := range n.alarms {
		if !slices.Contains(b.Alarms, a.Rule) {
			b.Alarms = append(b.Alarms, a.Rule)
		}
	}
	for _, at := range wanted {
		if value, has := n.value(at); has {
			b.Gauges[gauges.Names[at].Name] = value
		}
	}
	return b
}

// Node is all that is known of one.
type Node struct {
	Time time.Time `json:"time"`
	status.Node
	State State `json:"state"`
	// Sample is its latest, or else NoSample says why it has none.
	Sample   *monitor.Snapshot `json:"sample,omitempty"`
	NoSample string            `json:"no_sample,omitempty"`
	// Units has those of all gauges.
	Units  map[string]gauges.Unit `json:"units"`
	Slurm  NodeBatch              `json:"slurm"`
	Alarms []alarm.Alarm          `json:"alarms"`
}

// NodeBatch is what Slurm has of a node, which is nothing for one in no queue.
type NodeBatch struct {
	Word
	Node *slurm.Node `json:"node,omitempty"`
	Jobs []Job       `json:"jobs"`
}

func (s *service) node(q question) (any, error) {
	now, err := s.survey()
	if err != nil {
		return nil, err
	}
	n := now.node(q.node)
	if n == nil {
		return nil, noNode(q.node)
	}
	standing := s.Monitor.Standing(q.node)
	d := Node{Time: now.time, Node: *n.Node, State: n.state, Sample: standing.Snapshot, NoSample: standing.Error,
		Units: map[string]gauges.Unit{}, Slurm: NodeBatch{wordOf(now.slurm), n.slurm, q.viewer.jobs(jobsOn(now.slurm, q.node))}, Alarms: []alarm.Alarm{}}
	if n.Stage != board.Ready {
		d.Sample, d.NoSample = nil, "it is not ready"
	}
	for _, kind := range gauges.Names {
		d.Units[kind.Name] = kind.Unit
	}
	for _, a := range n.alarms {
		d.Alarms = append(d.Alarms, *a)
	}
	return d, nil
}

func noNode(name string) error {
	return api.Errorf(http.StatusNotFound, "there is no node %.200q in this cluster", name)
}
