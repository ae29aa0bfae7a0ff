package admin

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/job/gauge"
	"github.com/huddle-hpc/huddle/internal/job/gauge/plot"
	"github.com/huddle-hpc/huddle/nodeset"
)

const mostRuns = 1000

// runs are kept as NUMBER-KIND.json, in the format of huddle bench --save.
type runs struct {
	folder string
	// briefs has the Brief of each file that was read.
	briefs sync.Map
}

// A Brief is a run in a line. One that cannot be read has an Error.
type Brief struct {
	ID       int        `json:"id"`
	Kind     gauge.Kind `json:"bench"`
	Time     time.Time  `json:"time,omitzero"`
	Nodes    string     `json:"nodes"`
	Figure   string     `json:"figure"`
	Findings int        `json:"findings"`
	// Unmeasured counts the nodes that have no figures.
	Unmeasured int    `json:"unmeasured"`
	Error      string `json:"error,omitempty"`
}

func (s *runs) checkRoom() error {
	files, err := numbered(s.folder)
	if len(files) >= mostRuns {
		return api.Errorf(http.StatusConflict, "%d runs are kept, which is the most; delete some", mostRuns)
	}
	return err
}

// keep is called by one benchmark at a time. The run gets its task's number, unless that is taken.
func (s *runs) keep(id int, run *gauge.Run) (int, error) {
	files, listErr := numbered(s.folder)
	for files[id] != "" {
		id++
	}
	text, err := run.Encode()
	if err = cmp.Or(listErr, err, os.MkdirAll(s.folder, 0o700)); err == nil {
		err = renameio.WriteFile(filepath.Join(s.folder, fmt.Sprintf("%d-%s.json", id, run.Kind)), text, 0o600)
	}
	if err != nil {
		return 0, fmt.Errorf("the run could not be kept: %w", err)
	}
	return id, nil
}

func (s *runs) path(id string) (string, error) {
	files, err := numbered(s.folder)
	number, _ := strconv.Atoi(id)
	if path := files[number]; path != "" {
		return path, nil
	}
	return "", cmp.Or(err, api.Errorf(http.StatusNotFound, "there is no run %.20q", id))
}

func kindOf(path string) gauge.Kind {
	_, kind, _ := strings.Cut(strings.TrimSuffix(filepath.Base(path), ".json"), "-")
	return gauge.Kind(kind)
}

func readRun(path string, kind gauge.Kind) (*gauge.Run, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	run, err := gauge.Decode(file, kind)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be used: %w", filepath.Base(path), err)
	}
	return run, nil
}

// open returns the run of a request, compared with the earlier one that it names.
func (s *runs) open(r *http.Request) (*gauge.Run, error) {
	path, err := s.path(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	run, err := readRun(path, kindOf(path))
	if other := r.URL.Query().Get("compare"); err != nil || other == "" {
		return run, err
	} else if path, err = s.path(other); err != nil {
		return nil, err
	}
	earlier, err := readRun(path, run.Kind)
	if err == nil {
		run.Compare(earlier)
	}
	return run, err
}

func briefOf(id int, path string) Brief {
	b := Brief{ID: id, Kind: kindOf(path)}
	run, err := readRun(path, b.Kind)
	if err != nil {
		b.Error = err.Error()
		return b
	}
	var nodes nodeset.Builder
	for _, n := range run.Nodes {
		if nodes.Add(n.Name); n.Verdict == gauge.Unmeasured {
			b.Unmeasured++
		}
	}
	b.Time, b.Nodes, b.Findings = run.Time, nodes.Set().String(), len(run.Findings)
	if metrics := run.Kind.Metrics(); run.Linpack != nil {
		b.Figure = gauge.Quantity(run.Linpack.Flops, "flop/s")
	} else if len(metrics) > 0 && run.Medians[metrics[0].Key] > 0 {
		b.Figure = gauge.Quantity(run.Medians[metrics[0].Key], metrics[0].Unit)
	}
	return b
}

func (a *admin) listRuns(*http.Request) ([]Brief, error) {
	files, err := numbered(a.runs.folder)
	briefs := []Brief{}
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(files))) {
		b, known := a.runs.briefs.Load(files[id])
		if !known {
			b, _ = a.runs.briefs.LoadOrStore(files[id], briefOf(id, files[id]))
		}
		briefs = append(briefs, b.(Brief))
	}
	return briefs, err
}

// A Shown run has its tables as huddle bench prints them.
type Shown struct {
	*gauge.Run
	Tables []gauge.Table `json:"tables"`
}

func (a *admin) showRun(r *http.Request) (Shown, error) {
	run, err := a.runs.open(r)
	if err != nil {
		return Shown{}, err
	}
	return Shown{run, run.Tables()}, nil
}

func (a *admin) plotRun(w http.ResponseWriter, r *http.Request) error {
	run, err := a.runs.open(r)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "image/svg+xml")
	_, err = w.Write(plot.SVG(run))
	return err
}

func (a *admin) deleteRun(r *http.Request) (api.None, error) {
	path, err := a.runs.path(r.PathValue("id"))
	if err != nil {
		return api.None{}, err
	}
	api.Note(r, "Delete the benchmark's run %s", r.PathValue("id"))
	a.runs.briefs.Delete(path)
	return api.None{}, os.Remove(path)
}
