package mpi

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/service/ranks"
	"github.com/huddle-hpc/huddle/internal/tree"
	"github.com/huddle-hpc/huddle/nodeset"
)

const (
	// stalledLogins is how many connect time-outs may pass with no node getting ready.
	stalledLogins = 6
	// fewFiles are too few descriptors for the tree to begin another login.
	fewFiles = 10
	// maxCauses are named in one message.
	maxCauses = 8
)

// A muster is the wait for every node's answer to the plan. All are heard, so that the
// user learns of every node that is at fault, and not of one in each attempt.
type muster struct {
	answers  int
	over     bool
	latest   time.Time
	patience time.Duration // zero until a node has been reached
}

func (r *run) answer(n *node, readiness ranks.Readiness, patience time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n.readiness, r.muster.patience = readiness, max(r.muster.patience, patience)
	r.count(n)
}

// absent notes a node that has started nothing, and reports whether no other has either.
func (r *run) absent(n *node, err error) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	select {
	case <-r.started:
		return false
	default:
	}
	if n.readiness.Refusal == "" {
		n.unreached = err
	}
	r.count(n)
	return true
}

// count needs r.mu.
func (r *run) count(n *node) {
	if !n.answered {
		n.answered, r.muster.latest = true, time.Now()
		r.muster.answers++
	}
	if r.muster.answers == len(r.nodes) {
		r.decide(nil)
	}
}

// checkMuster ends a wait that would be for ever. A tree that is short of descriptors
// has nodes take turns, and here no turn ends before all have begun.
func (r *run) checkMuster() {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch stalled := time.Since(r.muster.latest); {
	case r.muster.patience == 0 || stalled < time.Second:
	case tree.ThisMachine().Files < fewFiles:
		r.decide(errors.New("too few files may be open to log in to all nodes at once; raise ulimit -n"))
	case stalled > stalledLogins*r.muster.patience:
		r.decide(fmt.Errorf("not ready after %v; a file system may hang there, or ulimit -n be too low on the way", stalled.Round(time.Second)))
	}
}

// decide starts the job or refuses it. silent is the cause for nodes that have not answered.
func (r *run) decide(silent error) {
	if r.muster.over || context.Cause(r.ctx) != nil {
		return
	}
	r.muster.over = true
	failure := &Failure{Rank: -1, Code: exitFailed}
	var faulty, elsewhere []string
	var causes tally
	for _, n := range r.nodes {
		if n.readiness.Elsewhere {
			elsewhere = append(elsewhere, n.name)
		}
		if !n.answered {
			n.unreached = silent
		}
		switch {
		case n.unreached != nil:
			failure.Code = exitUnknown
			causes.add("unreachable: "+n.unreached.Error(), n.name)
		case n.readiness.Refusal == "":
			continue
		case n.readiness.Missing && failure.Code != exitUnknown:
			failure.Code = exitMissing
			fallthrough
		default:
			causes.add(n.readiness.Refusal, n.name)
		}
		faulty = append(faulty, n.name)
	}
	if faulty != nil {
		failure.Nodes, failure.Cause = fold(faulty), "no rank was started: "+causes.String()
		r.failLocked(0, failure)
		return
	}
	if elsewhere != nil && r.Notice != nil {
		r.Notice(fmt.Sprintf("%s: there is no folder %s, so ranks start in the home folder", fold(elsewhere), r.Folder))
	}
	r.begin()
}

func fold(nodes []string) string { return nodeset.Of(nodes...).String() }

// A tally lists nodes under causes, in the order in which the causes came.
type tally struct {
	causes []string
	nodes  map[string][]string
}

func (t *tally) add(cause, node string) {
	if t.nodes == nil {
		t.nodes = map[string][]string{}
	}
	if t.nodes[cause] == nil {
		t.causes = append(t.causes, cause)
	}
	t.nodes[cause] = append(t.nodes[cause], node)
}

func (t *tally) String() string {
	var parts, others []string
	for i, cause := range t.causes {
		if i < maxCauses {
			parts = append(parts, fold(t.nodes[cause])+": "+cause)
		} else {
			others = append(others, t.nodes[cause]...)
		}
	}
	if others != nil {
		parts = append(parts, fold(others)+": other causes")
	}
	return strings.Join(parts, "; ")
}
