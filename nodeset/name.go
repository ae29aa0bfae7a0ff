package nodeset

import (
	"cmp"
	"strconv"
)

// A number is a run of digits with a 1 put in front, so that it keeps its
// padding: 7 is 17 and 007 is 1007. Numbers thus sort by width and then by
// value, and two widths are never adjacent.
type number int64

// maxDigits is the widest run that fits a number. A wider one is plain text.
const maxDigits = 18

// hole stands for a number in a pattern: the pattern of r12n07 is r0n0. Being
// a digit, it cannot be mistaken for the text around it.
const hole = '0'

func numberOf(digits string) number {
	n := number(1)
	for i := range len(digits) {
		n = n*10 + number(digits[i]-'0')
	}
	return n
}

// scale returns the leading 1 of n, which is ten to the power of its width.
func (n number) scale() number {
	scale := number(1)
	for ; n >= 10; n /= 10 {
		scale *= 10
	}
	return scale
}

func (n number) padded() bool {
	scale := n.scale()
	return scale > 10 && n-scale < scale/10
}

func (n number) appendTo(text []byte) []byte {
	var digits [maxDigits + 1]byte
	return append(text, strconv.AppendInt(digits[:0], int64(n), 10)[1:]...)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func cutDigits(text string) (digits, rest string) {
	i := 0
	for i < len(text) && isDigit(text[i]) {
		i++
	}
	return text[:i], text[i:]
}

// cutNumber cuts a name around its first number, or a pattern around its first
// hole. With none, digits is empty.
func cutNumber(name string) (before, digits, after string) {
	for i := 0; i < len(name); i++ {
		if !isDigit(name[i]) {
			continue
		}
		digits, after = cutDigits(name[i:])
		if len(digits) <= maxDigits {
			return name[:i], digits, after
		}
		i += len(digits)
	}
	return name, "", ""
}

// splitName appends the pattern and the numbers of name to the two slices.
func splitName(name string, pattern []byte, numbers []number) ([]byte, []number) {
	for name != "" {
		before, digits, after := cutNumber(name)
		pattern = append(pattern, before...)
		if digits != "" {
			pattern = append(pattern, hole)
			numbers = append(numbers, numberOf(digits))
		}
		name = after
	}
	return pattern, numbers
}

// comparePatterns sorts a hole before any text, so n1 comes before n-1.
func comparePatterns(a, b string) int {
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] == hole:
			return -1
		case b[i] == hole:
			return 1
		default:
			return cmp.Compare(a[i], b[i])
		}
	}
	return cmp.Compare(len(a), len(b))
}
