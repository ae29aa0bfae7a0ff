package mi

import (
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const stopped = `*stopped,reason="breakpoint-hit",bkptno="2",frame={func="f",args=[{name="s",value="0x1 \"a\\n\""}],line="4"},ids=[]`

func TestParse(t *testing.T) {
	text := func(kind Kind, text string) Record { return Record{Kind: kind, Value: Value{Text: text}} }
	for line, want := range map[string]Record{
		`(gdb) `:                 {},
		`12^done`:                {Kind: Result, Token: "12", Class: "done"},
		`~"caf\303\251\t\e\\\n"`: text(Console, "café\t\x1b\\\n"),
		`~"cut`:                  {Kind: Console, Value: Value{Text: "cut"}, Broken: true},
		`12 files`:               text(Other, "12 files\n"),
		`* a list`:               text(Other, "* a list\n"),
		`=====`:                  text(Other, "=====\n"),
		`7^done,a="1",b=[{c="2`: {Kind: Result, Token: "7", Class: "done", Broken: true, Value: Value{Items: []Value{
			{Name: "a", Text: "1"}, {Name: "b", Items: []Value{{Items: []Value{{Name: "c", Text: "2"}}}}},
		}}},
		// Before version 9, a breakpoint's locations had no name.
		`=b,bkpt={},{}`: {Kind: Notice, Class: "b", Value: Value{Items: []Value{{Name: "bkpt"}, {}}}},
	} {
		if got := Parse(line); !reflect.DeepEqual(got, want) {
			t.Errorf("%s\n got %+v\nwant %+v", line, got, want)
		}
	}
	r := Parse(stopped)
	if frame := r.Get("frame"); r.Broken || r.Int("bkptno") != 2 || frame.Get("args").Items[0].String("value") != `0x1 "a\n"` {
		t.Errorf("%+v", r)
	}
}

func TestNestingIsBounded(t *testing.T) {
	if r := Parse("^done,a=" + strings.Repeat("[", 1<<24)); !r.Broken || size(r.Value) > 2*maxDepth {
		t.Errorf("broken is %v, with a size of %d", r.Broken, size(r.Value))
	}
}

func size(v Value) int {
	total := len(v.Name) + len(v.Text) + 1
	for _, item := range v.Items {
		total += size(item)
	}
	return total
}

func checkLine(t interface{ Errorf(string, ...any) }, line string) {
	if got := size(Parse(line).Value); got > len(line)+2 {
		t.Errorf("%q grew to %d", line, got)
	}
	if r := Parse("~" + Quote(line)); r.Text != line || r.Broken || strings.Contains(Quote(line), "\n") {
		t.Errorf("%q came back as %+v", line, r)
	}
}

func TestDamagedLines(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		from := rapid.IntRange(0, len(stopped)).Draw(t, "from")
		to := rapid.IntRange(from, len(stopped)).Draw(t, "to")
		checkLine(t, stopped[:from]+string(rapid.SliceOf(rapid.SampledFrom([]byte("\"\\{}[],=07a\n\xff"))).Draw(t, "junk"))+stopped[to:])
	})
}

func FuzzParse(f *testing.F) {
	f.Add(stopped)
	f.Add(`~"\303\2`)
	f.Fuzz(func(t *testing.T, line string) { checkLine(t, line) })
}
