package nodeset

import "strings"

// String returns the set folded, as in r[1-5]n[01-08],login. Equal sets fold
// alike, and the empty set to "". [Parse] turns any other fold back into the
// same set, unless a name given to [Of] holds characters of the grammar.
func (s Set) String() string {
	var terms []string
	for _, f := range s.families {
		terms = append(terms, f.numbers.fold(f.pattern)...)
	}
	return strings.Join(terms, ",")
}

// fold returns disjoint terms that together fill pattern as t does.
func (t *tree) fold(pattern string) []string {
	if t == leaf {
		return []string{pattern}
	}
	before, _, after := cutNumber(pattern)
	if first := t.spans[0].rest; len(t.spans) == 1 || first == leaf {
		terms, head := first.fold(after), before+formatSpans(t.spans)
		for i, tail := range terms {
			terms[i] = head + tail
		}
		return terms
	}

	// Numbers with the same tail share a bracket. Gathering them by branch
	// first folds a shared branch only once.
	var branches gathering[*tree]
	for i, s := range t.spans {
		branches.add(s.rest, t.spans[i:i+1])
	}
	var tails gathering[string]
	for i, branch := range branches.keys {
		for _, tail := range branch.fold(after) {
			tails.add(tail, branches.spans[i])
		}
	}
	terms := tails.keys
	for i, tail := range terms {
		terms[i] = before + formatSpans(tidy(tails.spans[i], leaf)) + tail
	}
	return terms
}

// A gathering lists copies of spans under keys, in order of first appearance.
type gathering[K comparable] struct {
	keys  []K
	spans [][]span
	index map[K]int
}

func (g *gathering[K]) add(key K, spans []span) {
	i, ok := g.index[key]
	if !ok {
		if g.index == nil {
			g.index = map[K]int{}
		}
		i = len(g.keys)
		g.index[key] = i
		g.keys, g.spans = append(g.keys, key), append(g.spans, nil)
	}
	g.spans[i] = append(g.spans[i], spans...)
}

// formatSpans writes one dimension, such as 7 or [1-12,015].
func formatSpans(spans []span) string {
	text := make([]byte, 0, 64)
	if len(spans) == 1 && spans[0].lo == spans[0].hi {
		return string(spans[0].lo.appendTo(text))
	}
	for i := 0; i < len(spans); i++ {
		lo := spans[i].lo
		for i+1 < len(spans) && carries(spans[i].hi, spans[i+1].lo) && !lo.padded() {
			i++
		}
		text = lo.appendTo(append(text, ','))
		if hi := spans[i].hi; hi != lo {
			text = hi.appendTo(append(text, '-'))
		}
	}
	text[0] = '['
	return string(append(text, ']'))
}

// carries reports whether next follows n in a new digit, as 100 follows 99.
func carries(n, next number) bool {
	return next%11 == 0 && next/11 == n.scale() && n+1 == next/11*2
}
