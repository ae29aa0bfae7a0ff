package nodeset

import "math"

// An operator is the character that stands for it in an expression.
type operator byte

const (
	union               operator = ','
	difference          operator = '!'
	intersection        operator = '&'
	symmetricDifference operator = '^'
)

func (op operator) keepsOnlyLeft() bool  { return op != intersection }
func (op operator) keepsOnlyRight() bool { return op == union || op == symmetricDifference }
func (op operator) keepsShared() bool    { return op == union || op == intersection }

// A budget is the work that a parse may still do. A nil budget has no end.
// Results mean nothing once it is spent.
type budget int64

func (b *budget) spend(steps int) bool {
	if b == nil {
		return true
	}
	*b -= budget(steps)
	return *b >= 0
}

// apply returns left op right. It searches past the parts of right that cannot
// matter, so taking a large set from a small one is cheap.
func (op operator) apply(left, right Set, work *budget) Set {
	m := merger{op: op, work: work}
	var result []family
	rest := right.families
	for _, f := range left.families {
		skipped, found := 0, len(rest) > 0 && rest[0].pattern == f.pattern
		if !found {
			skipped, found = findFamily(rest, f.pattern)
		}
		if op.keepsOnlyRight() {
			result = append(result, rest[:skipped]...)
		}
		rest = rest[skipped:]
		var other *tree
		if found {
			other, rest = rest[0].numbers, rest[1:]
		}
		if numbers := m.merge(f.numbers, other); numbers != nil {
			result = append(result, family{f.pattern, numbers})
		}
	}
	if op.keepsOnlyRight() {
		result = append(result, rest...)
	}
	work.spend(max(len(left.families), len(result)))
	return Set{result}
}

// unionOf joins sets by halves; one after another would take quadratic time.
func unionOf(sets []Set, work *budget) Set {
	if len(sets) == 1 {
		return sets[0]
	}
	half := len(sets) / 2
	return union.apply(unionOf(sets[:half], work), unionOf(sets[half:], work), work)
}

// A merger applies one operator to pairs of trees.
type merger struct {
	op   operator
	work *budget
	done map[[2]*tree]*tree // so that shared branches are merged once, and stay shared
}

func (m *merger) merge(left, right *tree) *tree {
	switch {
	case left == right && m.op.keepsShared(), right == nil && m.op.keepsOnlyLeft():
		return left
	case left == nil && m.op.keepsOnlyRight():
		return right
	case left == nil, right == nil, left == right:
		return nil
	}
	pair := [2]*tree{left, right}
	merged, ok := m.done[pair]
	if !ok {
		merged = newTree(m.sweep(left.spans, right.spans))
		if m.done == nil {
			m.done = map[[2]*tree]*tree{}
		}
		m.done[pair] = merged
	}
	return merged
}

// sweep moves up the numbers, in stretches over which neither side changes.
func (m *merger) sweep(left, right []span) []span {
	var result []span
	for lo := number(0); m.work.spend(1); {
		left, right = from(left, lo), from(right, lo)
		leftTree, leftEnd := stretch(left, lo)
		rightTree, rightEnd := stretch(right, lo)
		hi := min(leftEnd, rightEnd)
		if leftTree == nil && !m.op.keepsOnlyRight() {
			hi = leftEnd
		}
		if rightTree == nil && !m.op.keepsOnlyLeft() {
			hi = max(hi, rightEnd)
		}
		if hi == math.MaxInt64 {
			break
		}
		result = appendSpan(result, span{lo, hi, m.merge(leftTree, rightTree)})
		lo = hi + 1
	}
	return result
}

// stretch returns what follows n, and the last number of which that holds.
// No span may end before n.
func stretch(spans []span, n number) (*tree, number) {
	switch {
	case len(spans) == 0:
		return nil, math.MaxInt64
	case spans[0].lo > n:
		return nil, spans[0].lo - 1
	}
	return spans[0].rest, spans[0].hi
}
