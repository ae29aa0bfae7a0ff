package debug

import (
	"slices"
	"strings"
	"testing"
)

func TestFold(t *testing.T) {
	for _, c := range []struct {
		a, b      string
		hexIsData bool
		want      string // or they stay apart
	}{
		{"$1 = 5", "$12 = 5", false, "$* = 5"},
		{"$1 = 5", "$1 = 6", false, ""},
		{"{p = 0x7ffd12345678, q = 0x601040}", "{p = 0x7ffc00000010, q = 0x601040}", false, "{p = 0x*, q = 0x601040}"},
		{"(int *) 0x7ffd12345678", "(int *) 0x0", false, ""},
		{"Thread 0x7f0000001000 (LWP 12)", "Thread 0x7f0000002000 (LWP 345)", false, "Thread 0x* (LWP *)"},
		{`"process 1"`, `"process 2"`, false, ""},
		{`{c = 34 '"', s = "0x1234567"}`, `{c = 34 '"', s = "0x7654321"}`, false, ""},
		{"$1 = 0xdeadbeef", "$1 = 0xfeedface", true, ""},
		{"0x555555558010 <g>:\t0x12345678", "0x566666668010 <g>:\t0x12345678", true, "0x* <g>:\t0x12345678"},
		{"0x555555558010 <g>:\t0x12345678", "0x555555558010 <g>:\t0x12345679", true, ""},
	} {
		got := fold([]Answer{{Ranks: []int{0}, Text: c.a}, {Ranks: []int{1}, Text: c.b}, {Ranks: []int{2}, Text: c.a}}, c.hexIsData)
		folded := len(got) == 1 && got[0].Text == c.want && len(got[0].Ranks) == 3
		apart := len(got) == 2 && got[0].Text == c.a && got[1].Text == c.b && slices.Equal(got[0].Ranks, []int{0, 2})
		if c.want != "" && !folded || c.want == "" && !apart {
			t.Errorf("%q and %q gave %+v", c.a, c.b, got)
		}
	}
}

func FuzzFold(f *testing.F) {
	f.Add("$1 = 0x7ffc12345678 \"0x7ffc12345678\"\n", "$2 = 0x7ffd00000010 \"0x7ffc12345678\"\n", false)
	f.Add("0x55550000aaaa <f>: process 12\n", "0x55550000bbbb <f>: process 13\n", true)
	f.Fuzz(func(t *testing.T, a, b string, hexIsData bool) {
		folded := fold([]Answer{{Ranks: []int{0}, Text: a}, {Ranks: []int{1}, Text: b}}, hexIsData)
		if len(folded) == 2 && (a == b || folded[0].Text != a || folded[1].Text != b) {
			t.Errorf("they were kept apart as %+v", folded)
		}
		withoutNumbers := func(text string) string {
			return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune("*0123456789abcdef", r) }), "")
		}
		if want := withoutNumbers(folded[0].Text); len(folded) == 1 && (withoutNumbers(a) != want || withoutNumbers(b) != want) {
			t.Errorf("they were joined as %q", folded[0].Text)
		}
	})
}
