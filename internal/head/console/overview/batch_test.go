package overview

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/batch"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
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
			{ID: "1", Name: "thesis", User: "owner", Queue: "short,long", State: "PENDING"},
			{ID: "2", Queue: "long", State: "RUNNING", Nodes: "n2", CPUs: 2},
			{ID: "3", Queue: "short", State: "RUNNING", Nodes: "n1", CPUs: 3}}}
	b := batchOf(view, question{role: api.Member})
	if got := fmt.Sprint(b.State, b.Use, b.Queues[0].Use, b.Queues[1].Use, b.Time.Unix()); got != "down{20 5 10 2 1} {8 3 0 1 1} {20 5 10 1 1} 1000" {
		t.Error(got)
	}
	if got := b.Jobs[0].ID + b.Jobs[1].ID + b.Jobs[2].Name + b.Jobs[2].User; got != "32thesisowner" {
		t.Error(got)
	}
	if got := fmt.Sprint(batchOf(view, question{role: api.Guest})); strings.Contains(got, "thesis") || strings.Contains(got, "owner") {
		t.Errorf("a guest sees %s", got)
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
