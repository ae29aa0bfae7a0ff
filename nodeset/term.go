package nodeset

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// product expands the brackets of one term, or says where its fault is.
func (p *parser) product(term string) (Set, int, error) {
	var pattern []byte
	var dimensions [][]span
	addressEnd := bracketedAddress(term)
	for at := 0; at < len(term); {
		r, size := utf8.DecodeRuneInString(term[at:])
		switch {
		case addressEnd > 0 && (at == 0 || at == addressEnd):
			// With no port, [::1] is just another way to write ::1.
			if addressEnd < len(term)-1 {
				pattern = append(pattern, term[at])
			}
		case r == '[' || isDigit(term[at]):
			digits, rest := cutDigits(term[at:])
			if len(digits) > maxDigits && !strings.HasPrefix(rest, "[") {
				pattern, size = append(pattern, digits...), len(digits)
				break
			}
			spans, end, err := p.dimension(term, at)
			if err != nil {
				return Set{}, end, err
			}
			pattern, dimensions, size = append(pattern, hole), append(dimensions, spans), end-at
		case r == ']':
			return Set{}, at, errors.New("this ] closes nothing")
		case r == ' ' || isOperator(term[at]) || r == utf8.RuneError || !unicode.IsPrint(r):
			return Set{}, at, fmt.Errorf("a name cannot hold %q", term[at:at+size])
		default:
			pattern = append(pattern, term[at:at+size]...)
		}
		if len(pattern) > maxNameLength {
			return Set{}, at, fmt.Errorf("a name is longer than %d bytes", maxNameLength)
		}
		at += size
	}
	numbers := leaf
	for _, spans := range slices.Backward(dimensions) {
		numbers = newTree(tidy(spans, numbers))
	}
	return Set{[]family{{string(pattern), numbers}}}, 0, nil
}

// bracketedAddress returns where the bracket closes in a term like [::1]:22,
// whose outer brackets are no range. For any other term it returns 0.
func bracketedAddress(term string) int {
	depth := 0
	for i, r := range term {
		switch r {
		case '[':
			depth++
		case ']':
			depth--
		}
		if depth <= 0 {
			if strings.Count(term[:i], ":") >= 2 && (i+1 == len(term) || term[i+1] == ':') {
				return i
			}
			break
		}
	}
	return 0
}

// dimension reads the digits and brackets that together make one number, as in
// 1[0-4]0. It returns where they end, or where their fault is.
func (p *parser) dimension(term string, at int) (spans []span, end int, err error) {
	for at < len(term) && (term[at] == '[' || isDigit(term[at])) {
		var piece []span
		if digits, _ := cutDigits(term[at:]); digits != "" {
			if len(digits) > maxDigits {
				return nil, at, errTooWide()
			}
			piece, end = []span{{lo: numberOf(digits), hi: numberOf(digits)}}, at+len(digits)
		} else if piece, end, err = p.bracket(term, at); err != nil {
			return nil, end, err
		}
		if spans == nil {
			spans = piece
		} else if spans, err = p.concatenate(spans, piece); err != nil {
			return nil, at, err
		}
		at = end
	}
	return spans, at, nil
}

// concatenate writes each number of tails after each number of heads.
func (p *parser) concatenate(heads, tails []span) ([]span, error) {
	var spans []span
	for _, head := range heads {
		if err := p.list(int64(head.hi-head.lo+1), len(tails)); err != nil {
			return nil, err
		}
		for _, tail := range tails {
			scale := tail.lo.scale()
			if head.lo.scale() > 1e18/scale {
				return nil, errTooWide()
			}
			for n := head.lo; n <= head.hi; n++ {
				spans = append(spans, span{lo: (n-1)*scale + tail.lo, hi: (n-1)*scale + tail.hi})
			}
		}
	}
	return spans, nil
}

// bracket reads the ranges in the bracket that opens at term[at]. It returns
// where the bracket ends, or where its fault is.
func (p *parser) bracket(term string, at int) (spans []span, end int, err error) {
	inside, _, closed := strings.Cut(term[at+1:], "]")
	if !closed || strings.Contains(inside, "[") {
		return nil, at, errors.New("this [ is not closed")
	}
	at++
	for text := range strings.SplitSeq(inside, ",") {
		if spans, err = p.appendRange(spans, text); err != nil {
			return nil, at, err
		}
		at += len(text) + 1
	}
	return spans, at, nil
}

// appendRange appends the numbers of a range such as 7, 01-10 or 1-99/2.
func (p *parser) appendRange(spans []span, text string) ([]span, error) {
	bounds, stepText, stepped := strings.Cut(text, "/")
	firstText, lastText, ranged := strings.Cut(bounds, "-")
	if !ranged {
		lastText = firstText
	}
	if !stepped {
		stepText = "1"
	}
	var parts [3]number
	for i, part := range [...]string{firstText, lastText, stepText} {
		digits, rest := cutDigits(strings.Trim(part, spaces))
		if digits == "" || rest != "" || stepped && !ranged {
			return nil, fmt.Errorf("want a range such as 7, 1-9 or 1-9/2, not %.40q", text)
		}
		if len(digits) > maxDigits {
			return nil, errTooWide()
		}
		parts[i] = numberOf(digits)
	}
	first, last := parts[0], parts[1]
	lo, hi, step := first-first.scale(), last-last.scale(), parts[2]-parts[2].scale()
	switch {
	case lo > hi:
		return nil, fmt.Errorf("the range %q runs backwards", text)
	case step == 0:
		return nil, fmt.Errorf("the range %q has a step of zero", text)
	case last.scale() < first.scale(), last.scale() > first.scale() && last.padded():
		return nil, fmt.Errorf("the ends of the range %q are padded differently", text)
	case step > 1:
		if err := p.list(int64((hi-lo)/step+1), 1); err != nil {
			return nil, err
		}
	}
	for scale := first.scale(); lo <= hi; lo += step {
		for lo >= scale {
			scale *= 10
		}
		start := lo
		if step == 1 {
			lo = min(hi, scale-1)
		}
		spans = append(spans, span{lo: scale + start, hi: scale + lo})
	}
	return spans, nil
}

func errTooWide() error {
	return fmt.Errorf("a number in a range has more than %d digits", maxDigits)
}
