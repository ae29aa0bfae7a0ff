// Package wildcard matches names against OpenSSH's patterns, in which * stands
// for any text and ? for any one byte. Letter case counts.
package wildcard

import (
	"iter"
	"slices"
	"strings"
)

// Match reports whether the whole name fits the pattern.
func Match(pattern, name string) bool {
	p, n := 0, 0
	afterStar, starEnd := -1, 0
	for n < len(name) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			p++
			afterStar, starEnd = p, n
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == name[n]):
			p++
			n++
		case afterStar >= 0:
			starEnd++
			p, n = afterStar, starEnd
		default:
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}

// MatchList reports whether the name fits one of the patterns and none of those
// that start with an exclamation mark.
func MatchList(patterns []string, name string) bool { return MatchAny(slices.Values(patterns), name) }

// MatchAny is MatchList for patterns that need not be gathered first.
func MatchAny(patterns iter.Seq[string], name string) bool {
	matched := false
	for pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if Match(pattern, name) {
			if negated {
				return false
			}
			matched = true
		}
	}
	return matched
}

// Literal reports whether the patterns are plain names, which a map can look up.
func Literal(patterns []string) bool {
	for _, pattern := range patterns {
		if strings.ContainsAny(pattern, "*?!") {
			return false
		}
	}
	return true
}
