package overview

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/alarm"
	"github.com/huddle-hpc/huddle/internal/head/batch"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/monitor"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service/metrics"
	"github.com/huddle-hpc/huddle/internal/service/proc"
	"github.com/huddle-hpc/huddle/internal/slurm"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

var guest = api.Caller{Name: "visitor", Role: api.Guest}

// A rig has a real monitor and alarms. n1 has a load of 7 and this machine's processes,
// n2 is logged in to but sends nothing, n3 is lost, n4 boots, and gpu1 was never seen.
type rig struct {
	t   testing.TB
	mux *http.ServeMux
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRig(t testing.TB) *rig {
	p := paths.In(t.TempDir())
	check(t, os.MkdirAll(p.State, 0o700))
	sshtest.WriteTo(t, p.Config, `roles: {gpu: {}}`, `nodes: {"n[1-4]": {}, gpu1: {role: gpu}}`, `monitor: {every: 1s, listen: none}`,
		`alarms: {busy: {when: load > 5, for: 0s}}`)
	c, err := config.Load(p.Config)
	check(t, err)
	h := &api.Head{Paths: p, Served: func() *config.Cluster { return c }, Call: call, Log: func(string) {},
		Slurm: &batch.Watch{Client: func() slurm.Client { return slurm.Client{Config: p.InState("none")} }}}
	h.Board, err = board.Open(p)
	check(t, err)
	for node, stage := range map[string]board.Stage{"n1": board.Ready, "n2": board.Ready, "n3": board.Lost, "n4": board.Kernel} {
		h.Board.Update(node, func(r *board.Record) { r.Stage = stage })
	}
	h.Monitor = &monitor.Monitor{Paths: p, Served: h.Served, Board: h.Board, Open: open, Log: h.Log}
	h.Alarms = &alarm.Keeper{Paths: p, Served: h.Served, Board: h.Board, Latest: h.Monitor.Latest, Log: h.Log,
		Slurm: func() alarm.Drainer { return h.Slurm.Client() }}
	check(t, h.Alarms.Open())
	var running sync.WaitGroup
	ctx := t.Context()
	running.Go(func() { h.Monitor.Run(ctx) })
	running.Go(func() { h.Alarms.Run(ctx) })
	t.Cleanup(func() {
		running.Wait()
		check(t, h.Board.Close())
	})
	r := &rig{t, http.NewServeMux()}
	for _, route := range Routes(h) {
		r.mux.Handle(route.Pattern, route.Handler)
	}
	return r
}

func call(ctx context.Context, node, service string, use func(*link.Stream)) error {
	stream, err := open(ctx, node, service)
	if err == nil {
		use(stream)
	}
	return err
}

func open(ctx context.Context, node, service string) (*link.Stream, error) {
	if node != "n1" {
		return nil, errors.New("it is away")
	}
	serve := (&proc.Table{Root: "/proc"}).ServeList
	if service == metrics.WatchName {
		serve = func(s *link.Stream) error {
			return metrics.Push(s, func() *metrics.Reading {
				return &metrics.Reading{Boot: "a", Uptime: 9, Series: []metrics.Series{{Name: "node_load1"}}, Values: []float64{7}}
			})
		}
	}
	near, far := net.Pipe()
	context.AfterFunc(ctx, func() { near.Close() })
	link.New(far, far, time.Hour, func(s *link.Stream) { go func() { s.Close(serve(s)) }() })
	return link.New(near, near, time.Hour, nil).Open(nil)
}

func (r *rig) request(who api.Caller, path string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	r.mux.ServeHTTP(w, api.As(httptest.NewRequest(http.MethodGet, path, nil), who, nil))
	return w
}

// await asks until an answer is as it should be.
func await[T any](r *rig, who api.Caller, path string, good func(T) bool) (out T) {
	r.t.Helper()
	sshtest.Eventually(r.t, path, func() bool {
		var next T
		w := r.request(who, path)
		check(r.t, json.Unmarshal(w.Body.Bytes(), &next))
		out = next
		return w.Code == http.StatusOK && good(out)
	})
	return out
}

func TestOnlyANodeThatIsHeardFromIsUp(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	busy := func(a alarm.Alarm) bool { return a.Rule == "busy" && a.Nodes == "n1" }
	o := await(r, guest, "/api/overview", func(o Overview) bool {
		return slices.ContainsFunc(o.Alarms, busy) && o.States[Up] == 1 && o.Slurm.State == "absent"
	})
	if got := fmt.Sprint(o.Nodes, o.States, o.Gauges); got != "5 map[booting:1 down:1 stale:1 unseen:1 up:1] [{uptime s 1 9 9 9} {load  1 7 7 7}]" {
		t.Error(got)
	}
	list := await(r, guest, "/api/nodes?gauges=load&set=@*!n4!@gpu", func(l Nodes) bool { return l.Nodes[0].State == Up })
	var got []string
	for _, n := range list.Nodes {
		got = append(got, fmt.Sprint(n.Node, " ", n.State, n.Gauges, slices.Contains(n.Alarms, "busy")))
	}
	if want := []string{"n1 upmap[load:7] true", "n2 stalemap[] false", "n3 downmap[] false"}; !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
	await(r, guest, "/api/nodes/n1", func(n Node) bool { return n.Sample != nil && slices.ContainsFunc(n.Alarms, busy) })
	await(r, guest, "/api/nodes/n2", func(n Node) bool { return n.Sample == nil && n.NoSample == "it is away" })
	await(r, guest, "/api/alarms", func(a Alarms) bool { return slices.ContainsFunc(a.Alarms, busy) && a.Silences != nil })
	points := 100
	past := await(r, guest, "/api/history?node=n1&gauges=load&since=1y&points=100", func(h History) bool { return len(h.Series) == 1 }).Series[0].Points
	if len(past) > points || past[0] != nil || !strings.Contains(fmt.Sprint(past[len(past)-1], past[len(past)-2]), "{7 7}") {
		t.Errorf("a year of one moment: %v", past)
	}
}

func TestBadQuestionsAreRefusedByName(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for path, want := range map[string]string{
		"/api/nodes?set=":                               "400 ",
		"/api/nodes?set=n[5-3]":                         "400 ",
		"/api/nodes?set=n[1-1000000000]":                "400 there is no node n[5-1000000000]",
		"/api/nodes?set=" + strings.Repeat("n1,", 3000): "400 the query is malformed, or longer",
		"/api/nodes?set=n1;n2":                          "400 the query is malformed",
		"/api/nodes?gauge=load":                         `400 there is no parameter "gauge"`,
		"/api/nodes?gauges=load&gauges=uptime":          "400 gauges is given twice",
		"/api/nodes?gauges=lode":                        `400 there is no gauge "lode"`,
		"/api/nodes/n9":                                 `404 there is no node "n9"`,
		"/api/nodes/n9/processes":                       `404 there is no node "n9"`,
		"/api/nodes/n3/processes":                       "503 the processes of n3 cannot be listed: it is away",
		"/api/history?node=n9":                          `404 there is no node "n9"`,
		"/api/history?since=2y":                         "400 since: ",
		"/api/history?points=1":                         "400 points is",
		"/api/alarms?all=please":                        "400 all is",
	} {
		w := r.request(guest, path)
		var failure api.Failure
		check(t, json.Unmarshal(w.Body.Bytes(), &failure))
		if got := fmt.Sprint(w.Code, " ", failure.Error); !strings.HasPrefix(got, want) {
			t.Errorf("%.60s: %s", path, got)
		}
	}
}

func TestCommandLinesAreForTheirOwnersAndAdmins(t *testing.T) {
	t.Parallel()
	child := exec.Command("sh", "-c", "while :; do :; done", "--password=swordfish") // busy, so that it is among those listed
	owner := os.Getuid()
	if owner == 0 {
		owner, child.SysProcAttr = 61000, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 61000}}
	}
	check(t, child.Start())
	t.Cleanup(func() { _, _ = child.Process.Kill(), child.Wait() })
	r := newRig(t)
	for who, sees := range map[api.Caller]bool{
		{Role: api.Admin}:              true,
		{Role: api.Member, UID: owner}: true,
		{Role: api.Member, User: fmt.Sprint(owner), UID: owner + 1}: false,
		{Role: api.Member}: false,
	} {
		table := await(r, who, "/api/nodes/n1/processes", func(table Processes) bool {
			return slices.ContainsFunc(table.Processes, func(p Process) bool { return p.PID == child.Process.Pid })
		})
		if strings.Contains(fmt.Sprint(table), "swordfish") != sees {
			t.Errorf("%+v sees the command line: %v", who, !sees)
		}
	}
}

func TestAnAnswerIsPackedOnlyForThoseWhoAsk(t *testing.T) {
	var built atomic.Int32
	server := httptest.NewServer(answer(&answers{fresh: time.Hour, usable: time.Hour, mostEach: 1, turns: make(chan struct{}, 1)}, anybody,
		func(question) (any, error) { return built.Add(1), nil }))
	defer server.Close()
	for _, packed := range []bool{true, false} {
		reply, err := (&http.Client{Transport: &http.Transport{DisableCompression: !packed}}).Get(server.URL)
		check(t, err)
		var count int
		check(t, errors.Join(json.NewDecoder(reply.Body).Decode(&count), reply.Body.Close()))
		if count != 1 || reply.Uncompressed != packed {
			t.Errorf("asked for gzip: %v; got it: %v; answer %d", packed, reply.Uncompressed, count)
		}
	}
}

func FuzzQuery(f *testing.F) {
	f.Add(uint8(0), "set=@*!n[2-3],gpu*&gauges=load,uptime")
	f.Add(uint8(1), "node=n1&since=1y&points=2&gauges=load")
	f.Add(uint8(2), "all=true")
	r := newRig(f)
	f.Fuzz(func(t *testing.T, route uint8, query string) {
		w, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, []string{"/api/nodes", "/api/history", "/api/alarms"}[route%3], nil)
		request.URL.RawQuery = query
		r.mux.ServeHTTP(w, api.As(request, guest, nil))
		if !slices.Contains([]int{http.StatusOK, http.StatusBadRequest, http.StatusNotFound}, w.Code) || !json.Valid(w.Body.Bytes()) {
			t.Errorf("%d %s", w.Code, w.Body)
		}
	})
}
