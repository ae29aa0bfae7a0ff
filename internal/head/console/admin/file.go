package admin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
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

	*sheets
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

// file opens only the configuration's own YAML files.
func (s *sheets) file(asked string) (*File, error) {
	name := cmp.Or(asked, filepath.Base(s.seen.Main))
	data, known := s.seen.Files[name]
	if !known {
		return nil, api.Errorf(http.StatusNotFound, "%.200q is not cluster.yaml or a file that it includes", name)
	} else if err := s.unhideable[name]; err != nil {
		return nil, fmt.Errorf("in %s, %w", s.seen.Path(name), err)
	}
	version := fmt.Sprintf("%.12x", sha256.Sum256(slices.Concat(data, []byte(s.texts[name]))))
	return &File{name, s.seen.Path(name), s.texts[name], version, s.names, list(s.unapplied), s}, nil
}

func (a *admin) showFile(r *http.Request) (*File, error) {
	c := a.Served()
	s, err := a.sheets.get(sheetsKey{c, fingerprint(a.lastSeen.Load())}, func() (*sheets, error) { return readSheets(a.Paths.Config, c.Source) })
	if err != nil {
		return nil, err
	}
	a.lastSeen.Store(&s.seen)
	return s.file(r.URL.Query().Get("name"))
}

// reopen returns the file as it is now, and the edited text with its secrets.
func (a *admin) reopen(in editedFile) (*File, []byte, error) {
	s, err := readSheets(a.Paths.Config, a.Served().Source)
	if err != nil {
		return nil, nil, err
	}
	f, err := s.file(in.Name)
	if err != nil {
		return nil, nil, err
	} else if in.Version != f.Version {
		return nil, nil, api.Errorf(http.StatusConflict, "%s has changed since this copy was read; read it again, and repeat the edit", f.Name)
	}
	text, err := s.veil.Restore(in.Text, s.seen.Files[f.Name])
	if err != nil {
		return nil, nil, err
	} else if mistakes := s.laidBare(f.Name, in.Text, text); mistakes != nil {
		return f, nil, mistakes
	}
	return f, text, nil
}

func (a *admin) checkFile(_ *http.Request, in editedFile) ([]Mistake, error) {
	f, text, err := a.reopen(in)
	if err == nil {
		_, err = f.seen.With(f.Name, text).Load()
	}
	lines, areMistakes := errors.AsType[config.Mistakes](err)
	if f == nil || err != nil && !areMistakes {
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
	if waiting, err := diffs(change.Old.Source, f.seen); waiting != nil || err != nil {
		p.Notes = append(p.Notes, "the files had edits that were not applied; this applies those too, and the difference shown is from what is served")
		next, err := change.New.Source.Documents() // other files may be secret as a whole
		if err == nil {
			p.Diffs, err = diffs(change.Old.Source, next)
		}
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
