package nodeset

import (
	"cmp"
	"slices"
)

// Builder gathers the union of many names and sets, in any order, in n log n
// time. The zero value is ready to use.
type Builder struct {
	piles   []pile
	index   map[string]int // of piles, by pattern
	sets    []Set
	pattern []byte   // scratch
	numbers []number // scratch
}

// A pile holds the numbers of the names of one pattern, name after name.
type pile struct {
	pattern string
	width   int // numbers in a name
	numbers []number
}

// Add adds one name, taken literally. It skips an empty one.
func (b *Builder) Add(name string) {
	if name == "" {
		return
	}
	b.pattern, b.numbers = splitName(name, b.pattern[:0], b.numbers[:0])
	i, ok := b.index[string(b.pattern)]
	if !ok {
		if b.index == nil {
			b.index = map[string]int{}
		}
		i = len(b.piles)
		b.piles = append(b.piles, pile{pattern: string(b.pattern), width: len(b.numbers)})
		b.index[b.piles[i].pattern] = i
	}
	b.piles[i].numbers = append(b.piles[i].numbers, b.numbers...)
}

// AddSet adds the names of s.
func (b *Builder) AddSet(s Set) { b.sets = append(b.sets, s) }

// Parse adds the set that [ParseWith] makes of text, and is much the faster
// when text is a single name.
func (b *Builder) Parse(text string, groups Resolver) error {
	if isPlainName(text) {
		b.Add(text)
		return nil
	}
	s, err := ParseWith(text, groups)
	b.AddSet(s)
	return err
}

// Set returns all that was added so far.
func (b *Builder) Set() Set { return b.build(nil) }

func (b *Builder) build(work *budget) Set {
	families := make([]family, len(b.piles))
	for i, p := range b.piles {
		rows := make([]row, len(p.numbers)/max(p.width, 1))
		for r := range rows {
			rows[r].start = r * p.width
		}
		families[i] = family{p.pattern, p.tree(rows, 0)}
	}
	slices.SortFunc(families, func(a, b family) int { return comparePatterns(a.pattern, b.pattern) })
	if len(families) == 0 && len(b.sets) > 0 {
		return unionOf(b.sets, work)
	}
	return unionOf(append(b.sets, Set{families}), work)
}

// A row is one name of a pile, with the number that it is being sorted by.
type row struct {
	key   number
	start int
}

// tree builds the levels from dimension on, for rows that agree before it.
func (p *pile) tree(rows []row, dimension int) *tree {
	if dimension == p.width {
		return leaf
	}
	for i := range rows {
		rows[i].key = p.numbers[rows[i].start+dimension]
	}
	slices.SortFunc(rows, func(a, b row) int { return cmp.Compare(a.key, b.key) })
	var spans []span
	for len(rows) > 0 {
		key, n := rows[0].key, 1
		for n < len(rows) && rows[n].key == key {
			n++
		}
		rest := p.tree(rows[:n], dimension+1)
		if last := len(spans) - 1; last >= 0 && spans[last].rest.alike(rest) {
			rest = spans[last].rest
		}
		spans, rows = appendSpan(spans, span{key, key, rest}), rows[n:]
	}
	return newTree(spans)
}
