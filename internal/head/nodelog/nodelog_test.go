package nodelog

import (
	"bytes"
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

	"github.com/huddle-hpc/huddle/internal/head/config"
)

func TestHeadersAreTakenOff(t *testing.T) {
	for message, want := range map[string]string{
		"<30>Jan  4 10:00:00 n1 sshd[5]: up: yes":                     "sshd[5]: up: yes",
		"<30>Jan 14 10:00:00 kernel: usb 1: new":                      "kernel: usb 1: new",
		"<30>2027-01-04T10:00:00.5+01:00 n1 cron[7]: ran":             "cron[7]: ran",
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

func FuzzStream(f *testing.F) {
	f.Add([]byte("<30>Jan  4 10:00:00 n1 a: \x1b[2J\xff\n9 <1>b\nc\u202e12 monkeys\n"))
	f.Add([]byte(`<30>1 2027-01-04T10:00:00Z n1 app - - [a b="\]"] it`))
	f.Fuzz(func(t *testing.T, stream []byte) {
		var whole, trickled []string
		split(bytes.NewReader(stream), func(message []byte) { whole = append(whole, string(message)) })
		split(iotest.OneByteReader(bytes.NewReader(stream)), func(message []byte) { trickled = append(trickled, string(message)) })
		if !slices.Equal(whole, trickled) {
			t.Fatalf("it is %q or %q, as the packets fall", whole, trickled)
		}
		for _, message := range whole {
			line := readable([]byte(message))
			if len(message) > longestMessage || !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
				t.Fatalf("%q", line)
			}
		}
		counted := append([]byte("<1>"), stream[:min(len(stream), 100)]...)
		first := true
		split(strings.NewReader(fmt.Sprintf("%d %s<1>next", len(counted), counted)), func(message []byte) {
			if first && !bytes.Equal(message, counted) {
				t.Fatalf("%q came as %q", counted, message)
			}
			first = false
		})
	})
}

func BenchmarkFlood(b *testing.B) {
	c := &config.Cluster{Nodes: []*config.Node{{Name: "n1", Address: netip.MustParseAddr("10.0.0.1")}}}
	k := &Keeper{Folder: b.TempDir(), Served: func() *config.Cluster { return c }}
	message := append([]byte("<30>Jan  4 10:00:00 n1 app: "), bytes.Repeat([]byte("\x1b[1mtext"), 100)...)
	for b.Loop() {
		k.keep(c.Nodes[0].Address, message)
	}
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
