package nodeset

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"
)

const (
	maxNameLength = 1024
	maxListed     = 2_000_000

	// Work is allowed by the byte too, so that mere length is never refused.
	baseWork    = 10_000_000
	workPerByte = 64

	spaces = " \t\r\n\v\f"
)

// Error says where and why a text is not a node set.
type Error struct {
	Text   string
	Offset int // in bytes from the start of Text
	Err    error
}

func (e *Error) Error() string {
	const context = 40
	start, end := max(e.Offset-context, 0), min(e.Offset+context, len(e.Text))
	excerpt := e.Text[start:end]
	if start > 0 {
		excerpt = "..." + excerpt
	}
	if end < len(e.Text) {
		excerpt += "..."
	}
	return fmt.Sprintf("%q, column %d: %v", excerpt, utf8.RuneCountInString(e.Text[:e.Offset])+1, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// Parse reads a set that names no groups. Its errors are of type [*Error].
// Blank text is an error, though an expression such as n1!n1 may be empty.
func Parse(text string) (Set, error) { return ParseWith(text, nil) }

// ParseWith is [Parse] with groups and wildcards. It calls groups only when
// text needs it, and once for each group.
func ParseWith(text string, groups Resolver) (Set, error) {
	p := parser{groups: groups, work: baseWork}
	return p.expression(text, "")
}

// Cut splits an expression after its first term, for callers that give terms a
// meaning of their own. The operator is one of , ! & ^ or, at the end, zero.
// White space around it is dropped, and counts as a comma where it is alone.
func Cut(text string) (term string, op byte, rest string) {
	end := 0
	for depth := 0; end < len(text); end++ {
		if c := text[end]; c == '[' {
			depth++
		} else if c == ']' {
			depth--
		} else if depth <= 0 && (isOperator(c) || c == ' ' || '\t' <= c && c <= '\r') {
			break
		}
	}
	term, rest = text[:end], strings.TrimLeft(text[end:], spaces)
	switch {
	case rest == "":
		return term, 0, ""
	case isOperator(rest[0]):
		return term, rest[0], strings.TrimLeft(rest[1:], spaces)
	}
	return term, byte(union), rest
}

func isOperator(c byte) bool { return c == ',' || c == '!' || c == '&' || c == '^' }

// isPlainName reports whether text surely stands for itself.
func isPlainName(text string) bool {
	for i := range len(text) {
		c := text[i]
		if ('a' > c|0x20 || c|0x20 > 'z') && !isDigit(c) && c != '-' && c != '.' && c != '_' && c != ':' {
			return false
		}
	}
	return text != "" && len(text) <= maxNameLength
}

type parser struct {
	groups Resolver
	known  map[groupKey]Set
	open   []groupKey // the groups being read, outermost first
	listed int64
	work   budget
}

// expression evaluates text, in which a bare group name belongs to source.
func (p *parser) expression(text, source string) (Set, error) {
	p.work += budget(len(text)) * workPerByte
	var result Set
	var operand Builder
	op, rest := union, strings.TrimLeft(text, spaces)
	for op != 0 {
		offset := len(text) - len(rest)
		term, next, after := Cut(rest)
		if at, err := p.addTerm(&operand, term, source); err != nil {
			return Set{}, &Error{text, offset + at, err}
		}
		// A run of unions, or of differences, is applied as one.
		if operator(next) != op || op != union && op != difference {
			result = op.apply(result, operand.build(&p.work), &p.work)
			operand = Builder{}
			if p.work < 0 {
				return Set{}, &Error{text, offset, errors.New("the set is too intricate to work out")}
			}
		}
		op, rest = operator(next), after
	}
	if result.Len() == math.MaxInt {
		return Set{}, &Error{text, 0, errors.New("the set has too many names to count")}
	}
	return result, nil
}

// addTerm adds the names of one term to b, or says where in it the fault is.
func (p *parser) addTerm(b *Builder, term, source string) (int, error) {
	if isPlainName(term) {
		b.Add(term)
		return 0, nil
	}
	if term == "" {
		return 0, errors.New("a name is missing")
	}
	names, at, err := p.product(term)
	switch {
	case err != nil:
	case term[0] == '@':
		err = p.addGroups(b, names, source)
	case strings.ContainsAny(term, "*?"):
		err = p.addMatches(b, names, source)
	default:
		b.AddSet(names)
	}
	return at, err
}

// list accounts for a*b items that are about to be handled one by one.
func (p *parser) list(a int64, b int) error {
	p.listed += int64(min(addProduct(0, a, b), maxListed+1))
	if p.listed > maxListed {
		return fmt.Errorf("more than %d items would have to be listed one by one", maxListed)
	}
	return nil
}
