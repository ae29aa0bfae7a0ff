package monitor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/history"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service/metrics"
	"github.com/huddle-hpc/huddle/internal/service/proc"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

// A rig is a monitor of n1 and n2, each at the end of a pipe.
type rig struct {
	*Monitor
	t      *testing.T
	served atomic.Pointer[config.Cluster]
	links  sync.Map
	logged chan string
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func newRig(t *testing.T, settings string) *rig {
	r := &rig{t: t, logged: make(chan string, 100)}
	r.Monitor = &Monitor{Paths: paths.In(t.TempDir()), Served: r.served.Load, Open: r.open, Log: func(line string) { r.logged <- line }}
	r.check(os.MkdirAll(r.Paths.State, 0o700))
	var err error
	r.Board, err = board.Open(r.Paths)
	r.check(err)
	r.apply(settings)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	t.Cleanup(func() {
		cancel()
		running.Wait()
		r.check(r.Board.Close())
	})
	return r
}

func (r *rig) apply(settings string) {
	sshtest.WriteTo(r.t, r.Paths.Config, `nodes: {"n[1-2]": {}}`, settings)
	c, err := config.Load(r.Paths.Config)
	r.check(err)
	r.served.Store(c)
	r.Reloaded()
}

func (r *rig) open(_ context.Context, node, _ string) (*link.Stream, error) {
	l, _ := r.links.Load(node)
	return l.(*link.Link).Open(nil)
}

func (r *rig) boot(node string, read func() *metrics.Reading) (crash func()) {
	return r.connect(node, func(s *link.Stream) error { return metrics.Push(s, read) })
}

func (r *rig) connect(node string, serve func(*link.Stream) error) (crash func()) {
	near, far := net.Pipe()
	link.New(far, far, time.Hour, func(s *link.Stream) { go func() { s.Close(serve(s)) }() })
	r.links.Store(node, link.New(near, near, time.Hour, nil))
	r.Board.Update(node, func(record *board.Record) { record.Stage = board.Ready })
	r.t.Cleanup(func() { near.Close() })
	return func() {
		near.Close()
		r.Board.Update(node, func(record *board.Record) { record.Stage = board.Lost })
	}
}

// sending is a node that has sent 100 bytes a second for a long time.
func sending(boot string, bytes float64) func() *metrics.Reading {
	began := time.Now()
	return func() *metrics.Reading {
		up := 1 + time.Since(began).Seconds()
		return reading(boot, up, fmt.Sprint("node_network_transmit_bytes_total device=eth0 ", bytes+100*up))
	}
}

// chart has an x for each point of 100, and a dash for each gap.
func (r *rig) chart(node string, since time.Time) (marks string) {
	all, err := r.History(history.Query{Node: node, Names: []string{"net_sent"}, From: since, To: time.Now(), Points: 1000})
	r.check(err)
	for _, p := range all[0].Points {
		switch {
		case p == nil:
			marks += "-"
		case *p == history.Point{Mean: 100, Max: 100}:
			marks += "x"
		default:
			marks += fmt.Sprint(*p)
		}
	}
	return marks
}

func TestARebootIsAGapAndNoSpike(t *testing.T) {
	for _, every := range []string{"1s", "5s", "1m"} {
		synctest.Test(t, func(t *testing.T) {
			r, began := newRig(t, "monitor: {listen: none, every: "+every+"}"), time.Now()
			crash := r.boot("n1", sending("a", 1e12))
			time.Sleep(3 * time.Minute)
			crash()
			if synctest.Wait(); r.Latest("n1") != nil {
				t.Error("a node that is down has values")
			}
			time.Sleep(time.Minute)
			r.boot("n1", sending("b", 5e12))
			time.Sleep(3*time.Minute - time.Second)
			for _, node := range []string{"n1", history.Cluster} {
				if chart := r.chart(node, began); !regexp.MustCompile(`^-{0,6}x{12,}-{6,12}x{12,}$`).MatchString(chart) {
					t.Errorf("every %s, %q: %s", every, node, chart)
				}
			}
		})
	}
}

func TestANodeThatFallsSilentHasNoValues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began, read := newRig(t, "monitor: {listen: none}"), time.Now(), sending("a", 0)
		r.boot("n1", func() *metrics.Reading {
			if time.Since(began) == 30*time.Second {
				time.Sleep(time.Minute)
			}
			return read()
		})
		time.Sleep(time.Minute)
		var page strings.Builder
		if r.check(r.expose(&page, false)); strings.Contains(page.String(), "node_network") || r.Standing("n1").Error != "it has sent no recent sample" {
			t.Errorf("%+v\n%s", r.Standing("n1"), &page)
		}
		time.Sleep(39 * time.Second)
		if chart := r.chart("n1", began); chart != "xxxx-----x" || r.Latest("n1") == nil {
			t.Error(chart)
		}
	})
}

func TestSwitchingOffAndOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "monitor: {listen: none}")
		r.boot("n1", sending("a", 0))
		for _, off := range []string{"", "monitor", ""} {
			r.apply("monitor: {listen: none}\nhead: {off: [" + off + "]}")
			if synctest.Wait(); (r.Latest("n1") == nil) != (off != "") {
				t.Errorf("off: [%s] gives %+v", off, r.Standing("n1"))
			}
		}
	})
}

func TestAHistoryThatFailsToOpenIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "monitor: {listen: none}")
		obstacle := r.Paths.InState("metrics")
		r.check(os.WriteFile(obstacle, nil, 0o600))
		r.boot("n1", sending("a", 0))
		if line := <-r.logged; !strings.Contains(line, "history is not kept") {
			t.Fatal(line)
		}
		r.check(os.Remove(obstacle))
		began := time.Now()
		time.Sleep(time.Minute)
		if chart := r.chart("n1", began); !strings.Contains(chart, "xxxxx") {
			t.Error(chart)
		}
	})
}

func TestAScrapeKeepsItsValuesWhileNewerOnesArrive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "monitor: {listen: none}")
		r.boot("n1", sending("a", 0))
		time.Sleep(12 * time.Second)
		lent := r.lend("n1")
		before := lent.Values[0]
		time.Sleep(time.Minute)
		if now := r.lend("n1").Values[0]; lent.Values[0] != before || now != before+6000 {
			t.Errorf("%v became %v, and the newest is %v", before, lent.Values[0], now)
		}
	})
}

func get(url string) (string, error) {
	answer, err := http.Get(url)
	if err != nil {
		return "", err
	}
	defer answer.Body.Close()
	if !answer.Uncompressed {
		return "", errors.New("the page was not packed")
	}
	text, err := io.ReadAll(answer.Body)
	return string(text), err
}

func TestThePage(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	r := newRig(t, fmt.Sprintf("monitor: {listen: %q}", taken.Addr()))
	if line := <-r.logged; !strings.Contains(line, "address already in use") {
		t.Fatal(line)
	}
	r.apply(`monitor: {listen: "127.0.0.1:0"}`)
	url := regexp.MustCompile(`http://\S+`).FindString(<-r.logged)

	odd := reading("a", 1, "node_filesystem_size_bytes mountpoint=x 1e20\nnode_load1 node=n1 9\nhuddle_node_up 7\nup 0\nnode_memory_MemTotal_bytes 0.5")
	odd.Series[0].Labels[0].Value = "/a \"b\"\\\n} 1é"
	r.boot("n1", func() *metrics.Reading { return odd })
	crash := r.boot("n2", func() *metrics.Reading { return reading("a", 1, "node_memory_MemTotal_bytes 2") })
	await := func(query string, want ...string) (page string) {
		t.Helper()
		for end := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
			page, err = get(url + query)
			r.check(err)
			if slices.Equal(regexp.MustCompile(`(?m)^[^#\n].*`).FindAllString(page, -1), want) {
				return page
			} else if time.Now().After(end) {
				t.Fatal(page)
			}
		}
	}
	const size = `node_filesystem_size_bytes{node="n1",mountpoint="/a \"b\"\\\n} 1é"} 1e+20`
	await("", `huddle_node_up{node="n1"} 1`, `huddle_node_up{node="n2"} 1`, size,
		`node_memory_MemTotal_bytes{node="n1"} 0.5`, `node_memory_MemTotal_bytes{node="n2"} 2`)
	crash()
	page := await("?names=lower", `huddle_node_up{node="n1"} 1`, `huddle_node_up{node="n2"} 0`, size, `node_memory_memtotal_bytes{node="n1"} 0.5`)
	if said := promtool(t, page); said != "" {
		t.Error(said)
	}
}

func TestNoSpellingPassesForTheHeadsOwnSeries(t *testing.T) {
	if l := layoutOf(reading("a", 1, "huddle_Node_up 7\nhuddle_node_up_Total 7").Series, lowerCase); len(l) > 0 {
		t.Error(l)
	}
}

// The kernel's spelling of memory is node_exporter's too, and is all that promtool dislikes.
func TestThisMachinePassesPromtool(t *testing.T) {
	r := newRig(t, "monitor: {listen: none}")
	r.connect("n1", (&metrics.Collector{Table: &proc.Table{Root: "/proc"}, Sys: "/sys"}).ServeWatch)
	sshtest.Eventually(t, "a sample", func() bool { return r.Latest("n1") != nil })
	var exact, lower strings.Builder
	r.check(errors.Join(r.expose(&exact, false), r.expose(&lower, true)))
	said := regexp.MustCompile(`node_memory_\w+ .*'camelCase'\n`).ReplaceAllString(promtool(t, exact.String()), "") + promtool(t, lower.String())
	if said != "" || !strings.Contains(exact.String(), `node_memory_MemTotal_bytes{node="n1"}`) {
		t.Errorf("%s\n%s", said, &exact)
	}
}

func promtool(t *testing.T, page string) string {
	cmd := exec.Command(sshtest.Need(t, "promtool"), "check", "metrics")
	cmd.Stdin = strings.NewReader(page)
	said, err := cmd.CombinedOutput()
	if err != nil && len(said) == 0 {
		t.Fatal(err)
	}
	return string(said)
}
