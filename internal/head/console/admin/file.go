package admin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
)

// A File is cluster.yaml, or one that it includes, as it is on the disk but for its secrets.
type File struct {
	Name string `json:"name"`
	Path string `json:"path"`
	Text string `json:"text"`
	// Version must come back with an edited text.
	Version string   `json:"version"`
	Names   []string `json:"names"`
	// Unapplied is how the files differ from what is applied.
	Unapplied []Diff `json:"unapplied"`

	seen config.Source
	veil *config.Veil
}

// A Mistake has no line if it is not in the text that was checked.
type Mistake struct {
	Line int    `json:"line,omitempty"`
	Text string `json:"text"`
}

type editedFile struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Text    string `json:"text"`
}

// openFile opens only the configuration's own YAML files.
func (a *admin) openFile(name string) (f *File, err error) {
	f = &File{Name: cmp.Or(name, filepath.Base(a.Paths.Config))}
	if f.seen, err = config.OnDisk(a.Paths.Config).Documents(); err != nil {
		return nil, err
	}
	data, known := f.seen.Files[f.Name]
	if !known {
		return nil, api.Errorf(http.StatusNotFound, "%.200q is not cluster.yaml or a file that it includes", name)
	}
	f.veil = config.NewVeil(f.seen, a.Served().Source)
	if f.Text, err = f.veil.Hide(data); err != nil {
		return nil, fmt.Errorf("in %s, %w", f.seen.Path(f.Name), err)
	}
	f.Path, f.Names, f.Version = f.seen.Path(f.Name), slices.Sorted(maps.Keys(f.seen.Files)), fmt.Sprintf("%.12x", sha256.Sum256(fmt.Append(data, f.Text)))
	return f, nil
}

// unapplied compares YAML files alone: others may be secret as a whole.
func unapplied(served *config.Cluster, next config.Source) ([]Diff, error) {
	next, err := next.Documents()
	if err != nil {
		return nil, err
	}
	return diffs(served.Source, next)
}

func (a *admin) showFile(r *http.Request) (*File, error) {
	f, err := a.openFile(r.URL.Query().Get("name"))
	if err != nil {
		return nil, err
	}
	if f.Unapplied, err = unapplied(a.Served(), f.seen); err != nil { // another file is broken, which checking this one tells too
		f.Unapplied = []Diff{{File: f.Name, Diff: err.Error()}}
	}
	f.Unapplied = list(f.Unapplied)
	return f, nil
}

// reopen returns the file, and the edited text with its secrets.
func (a *admin) reopen(in editedFile) (*File, []byte, error) {
	f, err := a.openFile(in.Name)
	if err != nil {
		return nil, nil, err
	} else if in.Version != f.Version {
		return nil, nil, api.Errorf(http.StatusConflict, "%s has changed since this copy was read; read it again, and repeat the edit", f.Name)
	}
	text, err := f.veil.Restore(in.Text, f.seen.Files[f.Name])
	return f, text, err
}

func (a *admin) checkFile(_ *http.Request, in editedFile) ([]Mistake, error) {
	f, text, err := a.reopen(in)
	if err != nil {
		return nil, err
	}
	_, err = f.seen.With(f.Name, text).Load()
	lines, areMistakes := errors.AsType[config.Mistakes](err)
	if err != nil && !areMistakes {
		return nil, err
	}
	mistakes := []Mistake{}
	for _, line := range lines {
		m := Mistake{Text: line}
		if rest, isHere := strings.CutPrefix(line, f.Path+":"); isHere {
			number, text, _ := strings.Cut(rest, ": ")
			m.Line, _ = strconv.Atoi(number)
			m.Text = text
		}
		mistakes = append(mistakes, m)
	}
	return mistakes, nil
}

func (a *admin) applyFile(ctx context.Context, in editedFile) (*Plan, error) {
	f, text, err := a.reopen(in)
	if err != nil {
		return nil, err
	}
	change, err := a.store.ProposeText(f.seen, f.Name, text)
	if err != nil {
		return nil, err
	}
	p, err := a.planChange(ctx, "file", "Apply "+f.Name, change)
	if err != nil {
		return nil, err
	}
	if waiting, err := unapplied(change.Old, f.seen); waiting != nil || err != nil {
		p.Notes = append(p.Notes, "the files had edits that were not applied; this applies those too, and the difference shown is from what is served")
		p.Diffs, err = unapplied(change.Old, change.New.Source)
		return p, err
	}
	return p, nil
}

func (a *admin) undo(ctx context.Context, _ api.None) (*Plan, error) {
	change, err := a.store.ProposeRevert()
	if err != nil {
		return nil, err
	}
	p, err := a.planChange(ctx, "file", "Undo the last change of the configuration", change)
	if err == nil {
		p.Destroys = true
	}
	return p, err
}
