// Package nodeset reads, combines and folds sets of node names, such as
// n[01-64]!n13, in the grammar of ClusterShell.
//
//	n[1-5,9]       ranges; n[1-9/2] takes every second, n[01-10] pads with zeros
//	r[1-2]n[1-4]   several dimensions
//	a,b  a!b       union (white space does the same) and difference
//	a&b  a^b       intersection and symmetric difference; all bind left to right
//	@gpu @rack:r1  a group, and a group of a named source; see [Resolver]
//	@* @@rack      every node of a source, and the names of its groups
//	n1* n?         the nodes of @* that match
//
// Names are text: n1 and n01 are different nodes. A [Set] never changes, so
// goroutines may share it, and it holds ranges rather than names, so
// n[1-1000000000] costs no more than n[1-2]. The package reads no file, runs
// no command and does no work at start-up.
//
// Parsing refuses a range of numbers with more than 18 digits, a name of more
// than 1,024 bytes, a set too large to count in an int, and an expression that
// makes it list more than 2,000,000 items one by one, as steps, digits after
// a bracket, wildcards and ranges of groups do. It also gives up on an
// expression whose operators take some ten million steps more than its length
// accounts for.
package nodeset

import (
	"iter"
	"slices"
)

// Set is a set of node names. The zero value is the empty set.
type Set struct {
	families []family // sorted by pattern
}

// A family holds the names that differ only in their numbers.
type family struct {
	pattern string
	numbers *tree // never nil
}

// Of returns the set of the given names, taken literally. It skips empty ones.
func Of(names ...string) Set {
	var b Builder
	for _, name := range names {
		b.Add(name)
	}
	return b.Set()
}

// Len returns the number of names, or math.MaxInt if there are more.
func (s Set) Len() int {
	n := 0
	for _, f := range s.families {
		n = addProduct(n, 1, f.numbers.size)
	}
	return n
}

// All yields the names in natural order, with n2 before n10. Names that differ
// only in their numbers stay together: n1, n2, n1-ib, n2-ib.
func (s Set) All() iter.Seq[string] {
	return func(yield func(string) bool) {
		name := make([]byte, 0, 64)
		for _, f := range s.families {
			if !f.numbers.walk(name, f.pattern, yield) {
				return
			}
		}
	}
}

// Contains reports whether name, taken literally, is in the set.
func (s Set) Contains(name string) bool {
	pattern, numbers := splitName(name, make([]byte, 0, 64), make([]number, 0, 8))
	i, found := findFamily(s.families, string(pattern))
	return found && s.families[i].numbers.contains(numbers)
}

// Union returns the names that are in s or in other.
func (s Set) Union(other Set) Set { return union.apply(s, other, nil) }

// Difference returns the names of s that are not in other.
func (s Set) Difference(other Set) Set { return difference.apply(s, other, nil) }

// Intersection returns the names that are in both s and other.
func (s Set) Intersection(other Set) Set { return intersection.apply(s, other, nil) }

// SymmetricDifference returns the names that are in s or in other, but not both.
func (s Set) SymmetricDifference(other Set) Set { return symmetricDifference.apply(s, other, nil) }

func findFamily(families []family, pattern string) (int, bool) {
	return slices.BinarySearchFunc(families, pattern, func(f family, pattern string) int {
		return comparePatterns(f.pattern, pattern)
	})
}
