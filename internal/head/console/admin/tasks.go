package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/stored"
)

const (
	taskFormat  = 1
	keptTasks   = 200
	mostRunning = 32
)

// The states of a task. It is failed if any node is.
const (
	running     = "running"
	done        = "done"
	failed      = "failed"
	cancelled   = "cancelled"
	interrupted = "interrupted" // serve stopped meanwhile
)

// A Task is a plan that was confirmed.
type Task struct {
	Format      int       `json:"format"`
	ID          int       `json:"task"`
	Kind        string    `json:"kind"`
	Title       string    `json:"title"`
	By          string    `json:"by"`
	State       string    `json:"state"`
	Cancellable bool      `json:"cancellable"`
	Started     time.Time `json:"started"`
	Ended       time.Time `json:"ended,omitzero"`
	Error       string    `json:"error,omitempty"`
	// Waiting are the nodes of which no outcome is known. Finished counts the others, of Total.
	Waiting  string    `json:"waiting,omitempty"`
	Finished int       `json:"finished"`
	Total    int       `json:"total"`
	Outcomes []Outcome `json:"outcomes"`
	// Log has the last lines that it has said.
	Log []string `json:"log"`
	// Users are those whom it has added, and Run is the benchmark's run that it has made.
	Users []string `json:"users,omitempty"`
	Run   int      `json:"run,omitempty"`
}

// tasks are the latest, the oldest first. Each has a file.
type tasks struct {
	folder string
	log    func(string)

	mu   sync.Mutex
	all  []*progress
	last int
	read bool
}

// numbered returns the files of a folder that are named NUMBER.json or NUMBER-WORD.json.
func numbered(folder string) (map[int]string, error) {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	files := map[int]string{}
	for _, entry := range entries {
		name, isJSON := strings.CutSuffix(entry.Name(), ".json")
		name, _, _ = strings.Cut(name, "-")
		if number, err := strconv.Atoi(name); err == nil && isJSON {
			files[number] = filepath.Join(folder, entry.Name())
		}
	}
	return files, err
}

// load needs the lock. It passes over a damaged file, which is only a record.
func (s *tasks) load() error {
	if s.read {
		return nil
	}
	files, err := numbered(s.folder)
	if err != nil {
		return err
	}
	var all []*progress
	for id, path := range files {
		p := &progress{path: path}
		s.last = max(s.last, id)
		if err := stored.Read(path, taskFormat, &p.task); errors.Is(err, stored.ErrDamaged) {
			s.log(err.Error())
			continue
		} else if err != nil {
			return err
		} else if p.task.State == running {
			p.task.State, p.task.Cancellable, p.task.Error = interrupted, false, "serve stopped before this had ended, so what it has not reported is unknown"
		}
		all = append(all, p)
	}
	slices.SortFunc(all, func(a, b *progress) int { return a.task.ID - b.task.ID })
	s.all, s.read = all, true
	return nil
}

// start records a plan's task, and runs it unless commit refuses.
func (s *tasks) start(plan *Plan, commit func() error) (Task, error) {
	ctx, cancel := context.WithCancelCause(context.Background())
	p, err := s.record(plan, cancel)
	if err == nil {
		if err = commit(); err != nil {
			s.mu.Lock()
			s.forget(p)
			s.mu.Unlock()
		}
	}
	if err != nil {
		cancel(nil)
		return Task{}, err
	}
	go func() {
		defer cancel(nil)
		err := plan.work(ctx, p)
		p.end(err, ctx.Err() != nil)
	}()
	return p.snapshot(), nil
}

func (s *tasks) record(plan *Plan, cancel context.CancelCauseFunc) (*progress, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := cmp.Or(s.load(), os.MkdirAll(s.folder, 0o700)); err != nil {
		return nil, err
	}
	ended := slices.DeleteFunc(slices.Clone(s.all), func(p *progress) bool { return p.snapshot().State == running })
	if len(s.all)-len(ended) >= mostRunning {
		return nil, api.Errorf(http.StatusTooManyRequests, "%d tasks are running; wait for one, or cancel it", mostRunning)
	}
	s.last++
	p := &progress{path: filepath.Join(s.folder, fmt.Sprint(s.last, ".json")), log: s.log, cancel: cancel, nodes: plan.nodes, ends: ends{}, changed: true,
		task: Task{Format: taskFormat, ID: s.last, Kind: plan.kind, Title: plan.Title, By: plan.by, State: running, Cancellable: plan.cancellable, Started: time.Now()}}
	if err := stored.Write(p.path, p.snapshot()); err != nil {
		return nil, err
	}
	for _, old := range ended[:max(0, len(ended)-keptTasks)] {
		s.forget(old)
	}
	s.all = append(s.all, p)
	return p, nil
}

// forget needs the lock.
func (s *tasks) forget(p *progress) {
	s.all = slices.DeleteFunc(s.all, func(other *progress) bool { return other == p })
	if err := os.Remove(p.path); err != nil {
		s.log(err.Error())
	}
}

func (s *tasks) list() ([]*progress, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.load()
	return slices.Clone(s.all), err
}

func (s *tasks) find(r *http.Request) (*progress, error) {
	all, err := s.list()
	for _, p := range all {
		if strconv.Itoa(p.snapshot().ID) == r.PathValue("id") {
			return p, nil
		}
	}
	return nil, cmp.Or(err, api.Errorf(http.StatusNotFound, "there is no task %.20q; the last %d are kept", r.PathValue("id"), keptTasks))
}

// listTasks gives the latest first, without their outcomes and logs.
func (a *admin) listTasks(r *http.Request) ([]Task, error) {
	all, err := a.tasks.list()
	listed := []Task{}
	for _, p := range slices.Backward(all) {
		t := p.snapshot()
		t.Outcomes, t.Log, t.Users = []Outcome{}, []string{}, nil
		if cmp.Or(r.URL.Query().Get("state"), t.State) == t.State {
			listed = append(listed, t)
		}
	}
	return listed, err
}

func (a *admin) showTask(r *http.Request) (Task, error) {
	p, err := a.tasks.find(r)
	if err != nil {
		return Task{}, err
	}
	return p.snapshot(), nil
}

func (a *admin) cancelTask(r *http.Request) (Task, error) {
	p, err := a.tasks.find(r)
	if err != nil {
		return Task{}, err
	}
	t := p.snapshot()
	if t.State != running {
		return t, api.Errorf(http.StatusConflict, "that task has ended")
	} else if !t.Cancellable {
		return t, api.Errorf(http.StatusConflict, "that change is made already, and is only on its way to the nodes")
	}
	api.Note(r, "Cancel: %s", t.Title)
	p.cancel(fmt.Errorf("cancelled by %s", api.Who(r).Name))
	return t, nil
}
