package hosts

import (
	"fmt"
	"iter"
	"strings"

	"github.com/huddle-hpc/huddle/nodeset"
)

// value reads one value of -w or -x.
func (r *reader) value(place, text string) (list, error) {
	nodes, err := evaluate(text, func(term string) (list, error) {
		if path, ok := fileOf(term); ok {
			return r.hostfile(path)
		}
		return r.mentions(mention{place: place}, term)
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", place, err)
	}
	return nodes, nil
}

// terms yields each term of a value with the operator before it. A ^ where a
// term should begin starts a file name, which runs to the next comma.
func terms(text string) iter.Seq2[byte, string] {
	return func(yield func(byte, string) bool) {
		for op, rest := byte(','), strings.TrimSpace(text); op != 0; {
			term, next, after := nodeset.Cut(rest)
			if strings.HasPrefix(rest, "^") {
				term, _, _ = strings.Cut(rest, ",")
				_, next, after = nodeset.Cut(rest[len(term):])
			}
			if !yield(op, term) {
				return
			}
			op, rest = next, after
		}
	}
}

func fileOf(term string) (path string, ok bool) {
	if term == stdinPath {
		return term, true
	}
	return strings.CutPrefix(term, "^")
}

// evaluate applies the operators of text to the lists that read makes of its terms.
func evaluate(text string, read func(term string) (list, error)) (list, error) {
	var result, removed list
	settle := func() {
		if len(removed) > 0 {
			result, removed = result.without(removed.names()), nil
		}
	}
	for op, term := range terms(text) {
		if term == "" {
			return nil, fmt.Errorf("%.80q: a name is missing before or after an operator", text)
		}
		operand, err := read(term)
		if err != nil {
			return nil, err
		}
		// A run of differences is applied as one.
		if op != '!' {
			settle()
		}
		switch op {
		case ',':
			result = append(result, operand...)
		case '!':
			removed = append(removed, operand...)
		case '&':
			result = result.within(operand.names())
		case '^':
			result = append(result.without(operand.names()), operand.without(result.names())...)
		}
	}
	settle()
	return result, nil
}

// mentions reads one term, [user@]set, into copies of m.
func (r *reader) mentions(m mention, term string) (list, error) {
	if i := strings.LastIndexByte(term, '@'); i > 0 && term[0] != '@' {
		if m.user, term = term[:i], term[i+1:]; strings.HasSuffix(m.user, "@") {
			m.user, term = m.user[:i-1], "@"+term
		}
	}
	whole, err := nodeset.ParseWith(term, &r.groups)
	if err != nil {
		return nil, err
	}
	sets := []nodeset.Set{whole}
	if pieces := splitRanges(term); len(pieces) > 1 && whole.Len() <= MaxNodes {
		sets = make([]nodeset.Set, len(pieces))
		for i, piece := range pieces {
			if sets[i], err = nodeset.ParseWith(piece, &r.groups); err != nil {
				return nil, err
			}
		}
	}
	var mentions list
	for _, names := range sets {
		if err := m.setNames(names); err != nil {
			return nil, err
		}
		if names.Len() > 0 {
			mentions = append(mentions, m)
		}
	}
	return mentions, nil
}

// splitRanges turns n[7,1-3] into n[7] and n[1-3], to keep the order written,
// which a set forgets. It leaves wildcards and IPv6 brackets whole.
func splitRanges(term string) []string {
	before, rest, _ := strings.Cut(term, "[")
	ranges, after, _ := strings.Cut(rest, "]")
	if strings.ContainsAny(ranges, ":[") || strings.ContainsAny(term, "*?") {
		return nil
	}
	pieces := strings.Split(ranges, ",")
	for i, piece := range pieces {
		pieces[i] = before + "[" + piece + "]" + after
	}
	return pieces
}
