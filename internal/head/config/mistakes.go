package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const mostMistakes = 20

// A place is a line of a file.
type place struct {
	file *file
	line int
}

func (p place) String() string { return fmt.Sprintf("%s:%d", p.file.name, p.line) }

// Mistakes is the error for a configuration that is wrong. Each starts with a file and a line.
type Mistakes []string

func (m Mistakes) Error() string { return strings.Join(m, "\n") }

// Lines lets them be printed one a line.
func (m Mistakes) Lines() []string { return m }

// Shortened keeps as many as anybody reads.
func (m Mistakes) Shortened() Mistakes {
	if len(m) <= mostMistakes {
		return m
	}
	return append(m[:mostMistakes:mostMistakes], fmt.Sprintf("and %d more", len(m)-mostMistakes))
}

type mistake struct {
	place
	text string
}

// mistakes keeps one of a kind for each value, so that an entry for 1,000 nodes is blamed once.
type mistakes struct {
	found []mistake
	seen  map[blame]bool
}

type blame struct {
	value  *value
	format string
}

func (m *mistakes) fail(v *value, format string, args ...any) {
	if m.seen == nil {
		m.seen = map[blame]bool{}
	}
	if key := (blame{v, format}); !m.seen[key] {
		m.seen[key] = true
		m.found = append(m.found, mistake{v.place, fmt.Sprintf(format, args...)})
	}
}

func (m *mistakes) err(source Source) error {
	if len(m.found) == 0 {
		return nil
	}
	slices.SortStableFunc(m.found, func(a, b mistake) int {
		return cmp.Or(cmp.Compare(a.file.order, b.file.order), cmp.Compare(a.line, b.line))
	})
	var lines Mistakes
	for _, one := range slices.Compact(m.found) {
		lines = append(lines, fmt.Sprintf("%s:%d: %s", source.Path(one.file.name), one.line, one.text))
	}
	return lines.Shortened()
}

// nearest returns the end of a message about a word that is none of those known.
func nearest(word string, known []string) string {
	if len(known) == 0 {
		return "; there are none"
	}
	word = strings.ToLower(word[:min(len(word), 64)])
	best, least := "", 1<<30
	for _, candidate := range known {
		distance := levenshtein.ComputeDistance(word, strings.ToLower(candidate))
		if len(word) > 2 && (strings.Contains(candidate, word) || strings.HasPrefix(word, candidate)) {
			distance = min(distance, 2)
		}
		if distance < least {
			best, least = candidate, distance
		}
	}
	switch {
	case least <= max(2, len(word)/3) && least < len(word):
		return fmt.Sprintf("; did you mean %q?", best)
	case len(known) > 20:
		return fmt.Sprintf("; the nearest is %q", best)
	}
	return "; choose from " + strings.Join(known, ", ")
}

func names[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }
