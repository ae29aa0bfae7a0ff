package gauge

import "slices"

// extraRounds is the most that are spent on what the first rounds left open.
const extraRounds = 4

type pair [2]string

// ring gives each node its two neighbours, in two rounds, or three if the count is odd.
func ring(nodes []string) (rounds [][]pair) {
	links := len(nodes)
	if links < 3 {
		links--
	}
	for i := range links {
		round := i % 2
		if i == len(nodes)-1 && round == 0 {
			round = 2
		}
		if round == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[round] = append(rounds[round], pair{nodes[i], nodes[(i+1)%len(nodes)]})
	}
	return rounds
}

// search gathers r.Flows in rounds of disjoint pairs, among the nodes that are well.
func (r *Run) search(well func() []string, measure func(round int, pairs []pair) []Flow) {
	first := ring(well())
	for i, pairs := range first {
		r.Flows = append(r.Flows, measure(i+1, pairs)...)
	}
	retried := map[string]bool{}
	for i := range extraRounds {
		pairs := r.weigh(well()).retrials(retried)
		if pairs == nil {
			return
		}
		r.Flows = append(r.Flows, measure(len(first)+i+1, pairs)...)
	}
}

// retrials picks a round that settles doubts. Each node in doubt meets one that has proved
// itself, once, and a slow flow that no node accounts for is measured a second time.
func (e *evidence) retrials(retried map[string]bool) (pairs []pair) {
	busy := map[string]bool{}
	add := func(a, b string) {
		pairs, busy[a], busy[b] = append(pairs, pair{a, b}), true, true
	}
	var proven, doubted []string
	for _, name := range e.nodes {
		if e.proven(name) {
			proven = append(proven, name)
		} else if !retried[name] {
			doubted = append(doubted, name)
		}
	}
	// With few partners to go round, those about whom nothing is known come first.
	for _, known := range []bool{false, true} {
		for _, name := range doubted {
			if len(proven) == 0 || known != (e.blamed(name, sends) || e.blamed(name, receives)) {
				continue
			}
			at := max(0, slices.IndexFunc(proven, func(other string) bool { return e.tries[pair{name, other}] == 0 }))
			add(name, proven[at])
			proven, retried[name] = slices.Delete(proven, at, at+1), true
		}
	}
	for _, f := range e.unexplained() {
		if e.tries[pair{f.From, f.To}] == 1 && !busy[f.From] && !busy[f.To] {
			add(f.From, f.To)
		}
	}
	// Nodes whose partners were lost have not been measured at all.
	idle := slices.DeleteFunc(doubted, func(name string) bool { return busy[name] || e.measured(name) })
	for ; len(idle) >= 2; idle = idle[2:] {
		add(idle[0], idle[1])
	}
	return pairs
}
