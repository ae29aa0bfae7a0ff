package gauge

import (
	"cmp"
	"slices"

	"github.com/huddle-hpc/huddle/cluster"
)

// The sides of a node's link, in the order of Net's metrics.
const (
	sends = iota
	receives
)

// evidence is what flows say about nodes. A flow is as fast as the slower of its ends, so
// one fast flow clears a side of a node, and a slow one blames it only if the other is clear.
type evidence struct {
	run   *Run
	nodes []string
	flows []Flow // the best of each direction of each pair
	tries map[pair]int
	sides [2]map[string][]Flow // each node's flows, the best first
	usual float64              // the median of all sides' best
}

// weigh looks at the flows among nodes that are well: another may have been dying.
func (r *Run) weigh(nodes []string) *evidence {
	e := &evidence{run: r, nodes: nodes, tries: map[pair]int{}, sides: [2]map[string][]Flow{{}, {}}}
	well := map[string]bool{}
	for _, name := range nodes {
		well[name] = true
	}
	var bests []float64
	for _, f := range slices.SortedStableFunc(slices.Values(r.Flows), func(a, b Flow) int { return cmp.Compare(b.Rate, a.Rate) }) {
		if !well[f.From] || !well[f.To] {
			continue
		}
		if e.tries[pair{f.From, f.To}]++; e.tries[pair{f.From, f.To}] > 1 {
			continue
		}
		e.flows = append(e.flows, f)
		for side, name := range (pair{f.From, f.To}) {
			if e.sides[side][name] == nil {
				bests = append(bests, f.Rate)
			}
			e.sides[side][name] = append(e.sides[side][name], f)
		}
	}
	e.usual = median(bests)
	return e
}

func (e *evidence) slow(f Flow) bool { return f.Rate == 0 || e.run.Below(f.Rate, e.usual) }

func (e *evidence) measured(name string) bool {
	return e.sides[sends][name] != nil && e.sides[receives][name] != nil
}

func (e *evidence) clear(name string, side int) bool {
	flows := e.sides[side][name]
	return flows != nil && !e.slow(flows[0])
}

func (e *evidence) proven(name string) bool { return e.clear(name, sends) && e.clear(name, receives) }

func (e *evidence) blamed(name string, side int) bool {
	return !e.clear(name, side) && slices.ContainsFunc(e.sides[side][name], func(f Flow) bool {
		return e.clear(pair{f.From, f.To}[1-side], 1-side)
	})
}

// unexplained lists the slow flows for which neither end is to blame.
func (e *evidence) unexplained() []Flow {
	return slices.DeleteFunc(slices.Clone(e.flows), func(f Flow) bool {
		return !e.slow(f) || e.blamed(f.From, sends) || e.blamed(f.To, receives)
	})
}

// typical picks a pair that works, and is as fast as most.
func (e *evidence) typical() (pair, bool) {
	working := slices.DeleteFunc(slices.Clone(e.flows), e.slow)
	if sound := slices.DeleteFunc(slices.Clone(working), func(f Flow) bool { return !e.proven(f.From) || !e.proven(f.To) }); len(sound) > 0 {
		working = sound
	}
	if len(working) == 0 {
		return pair{}, false
	}
	f := working[len(working)/2]
	return pair{f.To, f.From}, true
}

func (r *Run) judgeNet() {
	var well []string
	for _, n := range r.Nodes {
		if n.State == cluster.OK {
			well = append(well, n.Name)
		}
	}
	e, suspects := r.weigh(well), map[string]bool{}
	for _, f := range e.unexplained() {
		suspects[f.From], suspects[f.To] = true, true
		why := "cannot tell which of the two is at fault"
		if e.clear(f.From, sends) && e.clear(f.To, receives) {
			why = "both are fast with others, so look at what lies between them"
		}
		r.find("%s to %s: %s; %s", f.From, f.To, e.describe(f, "slow at"), why)
	}
	var alone []string
	for i := range r.Nodes {
		switch n := &r.Nodes[i]; {
		case n.State != cluster.OK:
		case !e.measured(n.Name):
			alone = append(alone, n.Name)
		default:
			e.judge(n, suspects[n.Name])
		}
	}
	if alone != nil {
		r.Findings = append(r.Findings, folded(map[string][]string{"not measured, for want of a partner": alone})...)
	}
	if r.takeMedians(); e.usual > 0 {
		r.Medians["send"], r.Medians["receive"] = e.usual, e.usual
	}
	if len(well) == 2 && alone == nil {
		r.note("two nodes have one link and no other to compare it with; it takes a third to tell a slow node from its partner")
	}
}

func (e *evidence) describe(f Flow, title string) string {
	if f.Error != "" {
		return f.Error
	}
	return Metric{Title: title, Unit: "bit/s"}.against(f.Rate, e.usual, "the median")
}

func (e *evidence) judge(n *Node, suspect bool) {
	n.Values = map[string]float64{}
	blamed := false
	for side, m := range Net.Metrics()[:2] {
		best := e.sides[side][n.Name][0]
		if best.Rate > 0 {
			n.Values[m.Key] = best.Rate
			n.Values["latency"] = min(best.Latency, cmp.Or(n.Values["latency"], best.Latency))
		}
		if !e.blamed(n.Name, side) {
			continue
		}
		if blamed = true; best.Error != "" {
			e.run.find("%s cannot %s: %s", n.Name, m.Title, best.Error)
		} else {
			e.run.find("%s is slow: %s", n.Name, e.describe(best, m.Title))
		}
	}
	switch {
	case blamed:
		n.Verdict = Slow
	case len(n.Values) == 0: // no flow of its worked
	case suspect:
		n.Verdict = Suspect
	case !e.proven(n.Name):
		n.Verdict = Suspect
		e.run.find("%s met only slow partners; cannot tell whether it is slow too", n.Name)
	case len(e.nodes) == 2:
		n.Verdict = Unjudged
	case e.run.Below(e.usual, min(n.Values["send"], n.Values["receive"])):
		n.Verdict = Fast
	default:
		n.Verdict = OK
	}
}
