package overview

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/batch"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/monitor/gauges"
	"github.com/huddle-hpc/huddle/internal/head/status"
	"github.com/huddle-hpc/huddle/internal/slurm"
)

func TestSlurmAtAGlance(t *testing.T) {
	view := &batch.View{Time: time.Unix(1000, 0), Err: slurm.ErrDown, Queues: []slurm.Queue{{Name: "short"}, {Name: "long"}},
		Nodes: []slurm.Node{
			{State: "mixed", Queues: []string{"short", "long"}, CPUs: 8, UsedCPUs: 3},
			{State: "draining", Queues: []string{"long"}, CPUs: 8, UsedCPUs: 2},
			{State: "idle*", Queues: []string{"long"}, CPUs: 4}},
		Jobs: []slurm.Listed{
			{ID: "1", Name: "thesis", User: "owner", UID: 1000, Queue: "short,long", State: "PENDING"},
			{ID: "2", Queue: "long", State: "RUNNING", Nodes: "n2", CPUs: 2},
			{ID: "3", Queue: "short", State: "RUNNING", Nodes: "n[1-2]", CPUs: 3}}}
	b := batchOf(view)
	if got := fmt.Sprint(b.State, b.Use, b.Queues[0].Use, b.Queues[1].Use, b.Time.Unix()); got != "down{20 5 10 2 1} {8 3 0 1 1} {20 5 10 1 1} 1000" {
		t.Error(got)
	}
	if got := b.Jobs[0].ID + b.Jobs[1].ID + b.Jobs[2].Name + b.Jobs[2].User; got != "32thesisowner" {
		t.Error(got)
	}
	for v, sees := range map[viewer]bool{{}: false, {uid: 1001}: false, {uid: 1000}: true, {admin: true}: true} {
		if got := fmt.Sprint(v.jobs(b.Jobs)); strings.Contains(got, "thesis") != sees || strings.Contains(got, "owner") != sees {
			t.Errorf("%+v sees %s", v, got)
		}
	}
	if two, twenty := jobsOn(view, "n2"), jobsOn(view, "n20"); len(two) != 2 || twenty != nil {
		t.Errorf("on n2: %v; on n20: %v", two, twenty)
	}
}

func TestANodeThatSlurmCannotUseIsNotUp(t *testing.T) {
	for state, want := range map[string]State{"idle": Up, "allocated+": Up, "draining": Drained, "drained*": Drained, "inval": Drained,
		"down": SlurmDown, "mixed*": SlurmDown, "failing": SlurmDown, "unknown": SlurmDown} {
		n := surveyed{Node: &status.Node{Stage: board.Ready}, slurm: &slurm.Node{State: state}}
		if got := n.judge(false); got != want {
			t.Errorf("%s is %s", state, got)
		}
	}
}

func TestOneNodesAbsurdValueSpoilsNoTotal(t *testing.T) {
	var nodes []surveyed
	for _, load := range []float64{2, math.MaxFloat64, math.Inf(1)} {
		nodes = append(nodes, surveyed{values: gauges.Summarize(gauges.SetOf(gauges.Gauge{Name: "load", Value: load}))})
	}
	if got := fmt.Sprint(totalsOf(nodes)); got != "[{load  1 2 2 2}]" {
		t.Error(got)
	}
}
