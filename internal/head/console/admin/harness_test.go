package admin_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/huddle-hpc/huddle/internal/head/alarm"
	"github.com/huddle-hpc/huddle/internal/head/applied"
	"github.com/huddle-hpc/huddle/internal/head/batch"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/console/admin"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/control"
	"github.com/huddle-hpc/huddle/internal/head/discovery"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/head/serve"
	"github.com/huddle-hpc/huddle/internal/slurm"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

// unbooted has nodes that nothing tries to reach.
const unbooted = `# Our cluster.
name: test
monitor: {listen: none}
networks: {boot: {range: 10.9.0.0/16}}
head: {address: 10.9.0.1}
images: {base: {debian: bookworm}}
defaults:
  image: base
  overlay: 1g # enough
nodes:
  n[1-4]: {address: 10.9.1.1} # the first rack
`

// A head is a real serve, with the routes beside it.
type head struct {
	*testing.T
	*api.Head
	routes *http.ServeMux
	caller string
	noted  []string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// unserved can only make plans.
func unserved(t *testing.T, text string, demo bool) *head {
	p := paths.In(t.TempDir())
	must(0, os.WriteFile(p.Config, []byte(text), 0o600))
	must(applied.Store{Paths: p}.Begin())
	h := &head{T: t, caller: "ann", Head: &api.Head{Paths: p, Log: func(string) {}, Demo: demo, Alarms: &alarm.Keeper{Paths: p},
		Board: must(board.Open(paths.In(t.TempDir()))), Strangers: func() []discovery.Stranger { return nil },
		Slurm: &batch.Watch{Client: func() slurm.Client { return slurm.Client{Config: "/no/slurm.conf"} }}}}
	t.Cleanup(func() { h.Board.Close() })
	var served *config.Cluster
	var history string
	var mu sync.Mutex
	h.Served = func() *config.Cluster { // as with serve, it is the same until something is applied
		mu.Lock()
		defer mu.Unlock()
		if now := must(os.ReadFile(p.InState("applied/history.json"))); string(now) != history {
			served, history = must(applied.Store{Paths: p}.Current()), string(now)
		}
		return served
	}
	h.restart()
	return h
}

func newHead(t *testing.T, text string, demo bool) *head {
	h, ended := unserved(t, text, demo), make(chan error)
	ctx, stop := context.WithCancel(context.Background())
	go func() { ended <- serve.Run(ctx, serve.Options{Paths: h.Paths, Log: h.Log, Demo: demo}) }()
	t.Cleanup(func() {
		if stop(); <-ended != nil {
			t.Error("serve failed")
		}
	})
	sshtest.Eventually(t, "serve answers", func() bool { return control.Call[struct{}](ctx, h.Paths, control.Reload, nil, nil) == nil })
	return h
}

// restart forgets all that the routes have not stored.
func (h *head) restart() {
	h.routes = http.NewServeMux()
	for _, route := range admin.Routes(h.Head) {
		h.routes.Handle(route.Pattern, route.Handler)
	}
}

type object = map[string]any

// call takes a path under /api/admin/, with its method unless that is POST. The caller is gone once it has its answer.
func (h *head) call(route string, body any) (status int, answer string) {
	method, path, hasMethod := strings.Cut(route, " ")
	if !hasMethod {
		method, path = "POST", route
	}
	ctx, leave := context.WithCancel(h.Context())
	defer leave()
	w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, method, "/api/admin/"+path, strings.NewReader(string(must(json.Marshal(body)))))
	h.routes.ServeHTTP(w, api.As(r, api.Caller{Name: h.caller, Role: api.Admin}, func(what string) {
		if what != "" {
			h.noted = append(h.noted, what)
		}
	}))
	return w.Code, w.Body.String()
}

func ask[Out any](h *head, route string, body any) (out Out) {
	h.Helper()
	if status, answer := h.call(route, body); status != http.StatusOK || json.Unmarshal([]byte(answer), &out) != nil {
		h.Fatalf("%s: %d %s", route, status, answer)
	}
	return out
}

func (h *head) refuses(route string, body any, why string) {
	h.Helper()
	if status, answer := h.call(route, body); status == http.StatusOK || !strings.Contains(answer, why) {
		h.Errorf("%s %v: %d %s, and not %q", route, body, status, answer, why)
	}
}

func (h *head) plan(route string, body any) admin.Plan {
	h.Helper()
	return ask[admin.Plan](h, route, body)
}

func (h *head) await(t admin.Task) admin.Task {
	sshtest.Eventually(h.T, "the task ends", func() bool {
		t = ask[admin.Task](h, fmt.Sprint("GET tasks/", t.ID), nil)
		return t.State != "running"
	})
	return t
}

// confirm returns the task, which must end well.
func (h *head) confirm(p admin.Plan) admin.Task {
	h.Helper()
	t := h.await(ask[admin.Task](h, "plans/"+p.ID, nil))
	if t.State != "done" {
		h.Fatalf("%+v", t)
	}
	return t
}

func (h *head) file() string { return string(must(os.ReadFile(h.Paths.Config))) }

// edit is an administrator's own, which is not applied.
func (h *head) edit(old, replacement string) {
	h.Helper()
	h.has(h.file(), old)
	must(0, os.WriteFile(h.Paths.Config, []byte(strings.Replace(h.file(), old, replacement, 1)), 0o600))
}

// edited returns the request that replaces some of the file's text.
func (h *head) edited(old, replacement string) object {
	h.Helper()
	f := ask[admin.File](h, "GET file", nil)
	h.has(f.Text, old)
	return object{"version": f.Version, "text": strings.Replace(f.Text, old, replacement, 1)}
}

func (h *head) has(got any, parts ...string) {
	h.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprintf("%+v", got), part) {
			h.Errorf("%q is not in %+v", part, got)
		}
	}
}

func (h *head) is(got, want any) {
	h.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		h.Errorf("got  %v\nwant %v", got, want)
	}
}
