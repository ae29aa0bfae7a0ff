// Package admin has the console's routes under /api/admin/, but for those of accounts.
//
// A request that would change cluster.yaml or disturb nodes does nothing but make a Plan.
// Confirming that, once, starts a Task: exactly what the plan shows, or nothing if its
// grounds have changed. A task needs no caller, and is stored with each node's outcome.
package admin

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/huddle-hpc/huddle/internal/head/applied"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/nodeset"
)

type admin struct {
	*api.Head
	store applied.Store
	plans plans
	tasks tasks
	runs  runs
	// These spare reads the parsing of YAML, which is slow with thousands of nodes.
	worded memo[*config.Cluster, worded]
	sheets memo[sheetsKey, *sheets]
	// lastSeen says which files and patterns the next sheetsKey is made of.
	lastSeen atomic.Pointer[config.Source]
	// measuring is held by the benchmark that runs.
	measuring sync.Mutex
}

// Routes returns them all.
func Routes(h *api.Head) (routes []api.Route) {
	a := &admin{Head: h, store: applied.Store{Paths: h.Paths}}
	a.tasks.folder, a.tasks.log, a.runs.folder = h.Paths.InState("tasks"), h.Log, h.Paths.InState("benchmarks")
	add := func(pattern string, handler api.Handler) {
		routes = append(routes, api.Route{Pattern: pattern, Role: api.Admin, Handler: handler})
	}
	add("POST /api/admin/plans/{id}", api.Get(a.confirm))
	add("GET /api/admin/tasks", api.Get(a.listTasks))
	add("GET /api/admin/tasks/{id}", api.Get(a.showTask))
	add("POST /api/admin/tasks/{id}/cancel", api.Get(a.cancelTask))

	add("GET /api/admin/nodes", api.Get(a.listNodes))
	add("GET /api/admin/nodes/{name}/log", api.Get(a.nodeLog))
	add("POST /api/admin/nodes/power", planned(a, a.power))
	add("POST /api/admin/nodes/drain", planned(a, a.drain))
	add("POST /api/admin/nodes/resume", planned(a, a.resume))
	add("POST /api/admin/nodes/name", planned(a, a.nameMachines))

	add("GET /api/admin/users", api.Get(a.listUsers))
	add("POST /api/admin/users/add", planned(a, a.addUsers))
	add("POST /api/admin/users/remove", planned(a, a.removeUsers))

	add("GET /api/admin/queues", api.Get(a.listQueues))
	add("POST /api/admin/queues/add", planned(a, a.addQueue))
	add("POST /api/admin/queues/change", planned(a, a.changeQueue))
	add("POST /api/admin/queues/remove", planned(a, a.removeQueue))

	add("GET /api/admin/packages", api.Get(a.listPackages))
	add("POST /api/admin/packages/add", planned(a, a.changePackages(false)))
	add("POST /api/admin/packages/remove", planned(a, a.changePackages(true)))

	add("GET /api/admin/alarms", api.Get(a.listAlarms))
	add("POST /api/admin/alarms/silence", api.JSON(a.silence))
	add("POST /api/admin/alarms/unsilence", api.JSON(a.unsilence))
	add("POST /api/admin/alarms/dismiss", api.JSON(a.dismiss))
	add("POST /api/admin/alarms/test", api.JSON(a.testRule))
	add("POST /api/admin/rules/add", planned(a, a.addRule))
	add("POST /api/admin/rules/change", planned(a, a.changeRule))
	add("POST /api/admin/rules/remove", planned(a, a.removeRule))

	add("GET /api/admin/benchmarks", api.Get(a.listRuns))
	add("POST /api/admin/benchmarks", planned(a, a.benchmark))
	add("GET /api/admin/benchmarks/{id}", api.Get(a.showRun))
	add("GET /api/admin/benchmarks/{id}/plot", a.plotRun)
	add("DELETE /api/admin/benchmarks/{id}", api.Get(a.deleteRun))

	add("GET /api/admin/file", api.Get(a.showFile))
	add("POST /api/admin/file/check", unlogged(api.JSON(a.checkFile)))
	add("POST /api/admin/file/apply", planned(a, a.applyFile))
	add("POST /api/admin/file/undo", planned(a, a.undo))
	return routes
}

// notInDemo refuses what a demo cannot do, and says why.
func (a *admin) notInDemo(what string) error {
	if a.Demo {
		return api.Errorf(http.StatusConflict, "a demo cannot %s: its nodes are only processes on this machine", what)
	}
	return nil
}

// selected returns the nodes of a set. Nothing means all by omission.
func selected(c *config.Cluster, set string) ([]*config.Node, nodeset.Set, error) {
	if strings.TrimSpace(set) == "" {
		return nil, nodeset.Set{}, errors.New("name the nodes: a set such as n[01-64], @ROLE, or @all")
	}
	nodes, err := c.Select([]string{set}, nil)
	if err == nil && len(nodes) == 0 {
		err = errors.New("that leaves no nodes")
	}
	return nodes, setOf(nodes), err
}

func setOf(nodes []*config.Node) nodeset.Set {
	var b nodeset.Builder
	for _, n := range nodes {
		b.Add(n.Name)
	}
	return b.Set()
}

func namesIn(set nodeset.Set) []string { return slices.Collect(set.All()) }

// A memo keeps the last value that was made. Callers wait for each other, so that it is made once.
type memo[Key comparable, Value any] struct {
	mu    sync.Mutex
	key   Key
	value Value
}

func (m *memo[Key, Value]) get(key Key, compute func() (Value, error)) (Value, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if key != m.key {
		value, err := compute()
		if err != nil {
			return value, err
		}
		m.key, m.value = key, value
	}
	return m.value, nil
}

// list is never null in JSON.
func list[T any](items []T) []T { return append([]T{}, items...) }
