package debug

import (
	"slices"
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
