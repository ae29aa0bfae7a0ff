package nodeset

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"sort"
)

// A tree holds the numbers of a family, one dimension a level. Trees never
// change, and share their branches. The empty tree is nil.
type tree struct {
	spans []span // sorted and disjoint
	size  int    // how many names; stops at math.MaxInt
}

// A span says that each number from lo to hi may be followed by rest.
type span struct {
	lo, hi number
	rest   *tree
}

// leaf follows the last number of every name.
var leaf = &tree{size: 1}

func newTree(spans []span) *tree {
	if len(spans) == 0 {
		return nil
	}
	t := &tree{spans: spans}
	for _, s := range spans {
		t.size = addProduct(t.size, int64(s.hi-s.lo+1), s.rest.size)
	}
	return t
}

// addProduct returns sum + a*b, or math.MaxInt if that is less.
func addProduct(sum int, a int64, b int) int {
	high, low := bits.Mul64(uint64(a), uint64(b))
	if high != 0 || low > uint64(math.MaxInt-sum) {
		return math.MaxInt
	}
	return sum + int(low)
}

// appendSpan adds s, which starts no earlier than the last span, and joins the
// two if they touch and lead to the same tree.
func appendSpan(spans []span, s span) []span {
	if s.rest == nil {
		return spans
	}
	if n := len(spans) - 1; n >= 0 && spans[n].rest == s.rest && s.lo <= spans[n].hi+1 {
		spans[n].hi = max(spans[n].hi, s.hi)
		return spans
	}
	return append(spans, s)
}

// tidy sorts and joins spans in place, and has them all lead to rest.
func tidy(spans []span, rest *tree) []span {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.lo, b.lo) })
	joined := spans[:0]
	for _, s := range spans {
		joined = appendSpan(joined, span{s.lo, s.hi, rest})
	}
	return joined
}

// from drops the spans that end before n.
func from(spans []span, n number) []span {
	if len(spans) == 0 || spans[0].hi >= n {
		return spans
	}
	if len(spans) == 1 || spans[1].hi >= n {
		return spans[1:]
	}
	return spans[sort.Search(len(spans), func(i int) bool { return spans[i].hi >= n }):]
}

func (t *tree) contains(numbers []number) bool {
	for _, n := range numbers {
		spans := from(t.spans, n)
		if len(spans) == 0 || spans[0].lo > n {
			return false
		}
		t = spans[0].rest
	}
	return true
}

// alike reports whether two trees are built the same way.
func (t *tree) alike(other *tree) bool {
	return t == other || t.size == other.size && slices.EqualFunc(t.spans, other.spans, func(a, b span) bool {
		return a.lo == b.lo && a.hi == b.hi && a.rest.alike(b.rest)
	})
}

// walk yields name followed by each way to fill the holes of pattern.
func (t *tree) walk(name []byte, pattern string, yield func(string) bool) bool {
	before, _, after := cutNumber(pattern)
	name = append(name, before...)
	if t == leaf {
		return yield(string(name))
	}
	for _, s := range t.spans {
		for n := s.lo; n <= s.hi; n++ {
			if !s.rest.walk(n.appendTo(name), after, yield) {
				return false
			}
		}
	}
	return true
}
