package report

import (
	"fmt"
	"io"
	"unicode"
	"unicode/utf8"
)

// maxColour is the longest colour sequence that is let through.
const maxColour = 64

// An escaper shows control codes other than tab and colour as text, so that a node
// cannot rewrite the screen. A colour ends with its line.
type escaper struct {
	to       io.Writer
	partial  []byte // a character or sequence that the last write cut in two
	out      []byte
	coloured bool
}

func (e *escaper) Write(p []byte) (int, error) {
	in := append(e.partial, p...) //nolint:gocritic // partial is replaced below
	out := e.out[:0]
	for len(in) > 0 && utf8.FullRune(in) {
		r, size := utf8.DecodeRune(in)
		colour := colourLength(in)
		if colour < 0 {
			break
		}
		switch {
		case colour > 0:
			size, e.coloured = colour, true
			out = append(out, in[:size]...)
		case r == '\n' && e.coloured:
			out, e.coloured = append(out, "\x1b[0m\n"...), false
		default:
			out = appendShown(out, r, in[:size], r != '\n' && r != '\t' && unicode.IsControl(r))
		}
		in = in[size:]
	}
	e.partial, e.out = append([]byte(nil), in...), out
	if _, err := e.to.Write(out); err != nil {
		return 0, err
	}
	return len(p), nil
}

// appendShown appends a character, as text if it is harmful or is not UTF-8.
func appendShown(out []byte, r rune, encoded []byte, harmful bool) []byte {
	switch {
	case r == utf8.RuneError && len(encoded) == 1:
		return fmt.Appendf(out, `\x%02x`, encoded[0])
	case !harmful:
		return append(out, encoded...)
	case r < ' ':
		return append(out, '^', byte(r)+'@')
	}
	return fmt.Appendf(out, `\u%04x`, r) // the same character inside a JSON string
}

// Plain makes text fit for a cell of a table, on a terminal or not: it can neither
// end its line, nor colour it, nor turn it round.
func Plain(text string) string {
	out := make([]byte, 0, len(text))
	for in := []byte(text); len(in) > 0; {
		r, size := utf8.DecodeRune(in)
		harmful := unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
		out, in = appendShown(out, r, in[:size], harmful), in[size:]
	}
	return string(out)
}

// colourLength measures the colour sequence that text begins with. It returns 0 if
// there is none, and -1 if it is too early to tell. grep and gcc follow each colour
// with "erase to the end of the line", where nothing stands yet, so that counts too.
func colourLength(text []byte) int {
	for i, b := range text {
		switch {
		case i == 0 && b == '\x1b', i == 1 && b == '[':
		case i >= 2 && b == 'm', i == 2 && b == 'K':
			return i + 1
		case i < 2 || i == maxColour || b < '0' || b > ';':
			return 0
		}
	}
	return -1
}
