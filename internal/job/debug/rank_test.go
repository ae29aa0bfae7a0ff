package debug

import (
	"strings"
	"testing"
)

func TestAFinishReadsTheSameInEachGDB(t *testing.T) {
	const end = `~"0x00005555555551fd in main (argc=1) at p.c:13\n"|~"13\tint odd;\n"`
	for version, lines := range map[int]string{
		13: `~"Run till exit from #0  twice (x=0) at p.c:7\n"|7^running|` + end,
		18: `~"#0  twice (x=0) at p.c:7\n"|~"Run till exit from "|7^running|` + end,
	} {
		r := &rank{telling: true}
		for line := range strings.SplitSeq(lines, "|") {
			r.hear(line)
		}
		if r.tell(true); r.news.Text != "13\tint odd;\n" {
			t.Errorf("gdb %d: %q", version, r.news.Text)
		}
	}
}
