package report

import (
	"bytes"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func escaped(pieces ...string) string {
	var out bytes.Buffer
	e := &escaper{to: &out}
	for _, piece := range pieces {
		_, _ = e.Write([]byte(piece))
	}
	return out.String()
}

func TestEscaping(t *testing.T) {
	for text, want := range map[string]string{
		"tab\there, é 😀\n":        "tab\there, é 😀\n",
		"\x1b[1;31mred\nplain\n":  "\x1b[1;31mred\x1b[0m\nplain\n",
		"\x1b[01m\x1b[Kgrep\n":    "\x1b[01m\x1b[Kgrep\x1b[0m\n",
		"\x1b]0;title\a\x1b[2K\n": "^[]0;title^G^[[2K\n",
		"a\r\b\x7f\u009b\xc3\n":   "a^M^H\\u007f\\u009b\\xc3\n",
		"\x1b[\n":                 "^[[\n",
	} {
		if got := escaped(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestOnlyColourGetsThroughHoweverItIsCut(t *testing.T) {
	random, colour := rand.New(rand.NewPCG(3, 4)), regexp.MustCompile("\x1b\\[([0-9:;]*m|K)")
	alphabet := []string{"\x1b", "[", "\x1b[", "3", ";", "m", "K", "H", "\r", "\n", "é", "\xc2", "\x9b", "😀"}
	for range 5000 {
		text := ""
		for range 12 {
			text += alphabet[random.IntN(len(alphabet))]
		}
		cut := random.IntN(len(text))
		got := escaped(text[:cut], text[cut:], "\n")
		harmful := strings.ContainsFunc(colour.ReplaceAllString(got, ""), func(r rune) bool { return r != '\n' && unicode.IsControl(r) })
		if harmful || !utf8.ValidString(got) || got != escaped(text+"\n") {
			t.Fatalf("%q cut at %d gives %q", text, cut, got)
		}
	}
}
