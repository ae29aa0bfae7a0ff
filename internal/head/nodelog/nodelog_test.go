package nodelog

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

func TestHeadersAreTakenOff(t *testing.T) {
	for message, want := range map[string]string{
		"<30>Jan  4 10:00:00 n1 sshd[5]: up: yes\n":                   "sshd[5]: up: yes",
		"<30>Jan 14 10:00:00 kernel: usb 1: new":                      "kernel: usb 1: new",
		"<30>init: busybox sends no time":                             "init: busybox sends no time",
		"<30>1 2027-01-04T10:00:00Z n1 sshd 5 - - \ufeffup":           "sshd[5]: up",
		`<30>1 2027-01-04T10:00:00Z n1 app - - [a b="\]"][c] [it] is`: "app: [it] is",
		"two\nlines\t\xff \u202e é":                                   `two\nlines` + "\t" + `\xff \u202e é`,
	} {
		if got := readable([]byte(message)); got != want {
			t.Errorf("%q became %q, not %q", message, got, want)
		}
	}
}

func TestAnyMessageBecomesOneHarmlessLine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		line := readable(append(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"), rapid.String().Draw(t, "text")...))
		if !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
			t.Fatalf("%q", line)
		}
	})
}

func TestBothFramingsMayBeMixed(t *testing.T) {
	long := "<1>" + strings.Repeat("x", 3*longestMessage)
	stream := fmt.Sprintf("<1>a\n6 <1>b\nc12 monkeys\n%s\n%d %[1]s<1>end", long, len(long))
	var got []string
	split(iotest.OneByteReader(strings.NewReader(stream)), func(message []byte) { got = append(got, string(message)) })
	if want := []string{"<1>a\n", "<1>b\nc", "12 monkeys\n", long[:longestMessage], long[:longestMessage], "<1>end"}; !slices.Equal(got, want) {
		t.Errorf("%.20q", got)
	}
}

func TestAFloodIsBoundedAndAFollowerMissesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := &config.Node{Name: "n1", Address: netip.MustParseAddr("10.0.0.1")}
		k := &Keeper{Folder: t.TempDir(), Served: func() *config.Cluster { return &config.Cluster{Nodes: []*config.Node{node}} }}
		path, kept, dropped := Path(k.Folder, "n1"), 0, 0
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go func() {
			_ = Read(ctx, path, true, func(line string) {
				var count int
				if _, err := fmt.Sscanf(strings.SplitN(line, " ", 2)[1], "huddle-head: dropped %d", &count); err == nil {
					dropped += count
				} else {
					kept++
				}
			})
		}()
		const floods, lines = 5, 400
		for range floods {
			for range lines {
				k.keep(node.Address, []byte(strings.Repeat("x", longestMessage)))
			}
			time.Sleep(burst / rate * time.Second)
		}
		k.keep(node.Address, []byte("calm"))
		k.keep(node.Address.Next(), []byte("no node"))
		time.Sleep(time.Second)
		synctest.Wait()
		if kept+dropped != floods*lines+1 || kept > floods*burst/longestMessage+1 || kept < lines {
			t.Errorf("%d kept and %d dropped", kept, dropped)
		}
		files, _ := os.ReadDir(k.Folder)
		for _, file := range files {
			if info, _ := file.Info(); len(files) != 2 || info.Size() > largestFile {
				t.Errorf("%s, one of %d, has %d bytes", file.Name(), len(files), info.Size())
			}
		}
	})
}
