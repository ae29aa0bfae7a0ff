package words

import (
	"os/exec"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func FuzzLine(f *testing.F) {
	for _, seed := range []string{"", "plain", " no\x1b[2J\r\n room\xff ", strings.Repeat("é ", 999), strings.Repeat("x", 401)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		line := Line(text)
		if !utf8.ValidString(line) || utf8.RuneCountInString(line) > longestLine || Line(line) != line ||
			strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("%q became %q", text, line)
		}
	})
}

func TestLineKeepsTheWords(t *testing.T) {
	if got := Line(" no\x1b[2J\r\n room\xff é "); got != "no [2J room? é" {
		t.Errorf("got %q", got)
	}
}

func TestShReadsWhatWasQuoted(t *testing.T) {
	arguments := []string{"", "plain", "-n", "a b", "it's", "''", `\'"`, "$(false)`false`", "*", "~", "a\nb", "#", "a=b;c", "é\xff"}
	out, err := exec.Command("sh", "-c", `printf '%s\0' `+Quote(arguments...)).Output()
	if want := strings.Join(arguments, "\x00") + "\x00"; err != nil || string(out) != want {
		t.Errorf("got %q, %v", out, err)
	}
}
