package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	largestFile   = 8 << 20
	largestSource = 64 << 20
	mostFiles     = 10_000
)

// A Source is a copy of all that a configuration is read from, but for passwords. Its
// names are absolute or lead from Main's folder, so that the folder can be moved.
type Source struct {
	// Main is the absolute path of cluster.yaml.
	Main  string
	Files map[string][]byte
	// Matches holds the files that each pattern under include stood for.
	Matches map[string][]string

	disk bool
}

// Path returns where one of Files lies.
func (s Source) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(s.Main), name)
}

// OnDisk returns a source that has no copies yet, and reads what it lacks from the disk.
func OnDisk(path string) Source {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return Source{Main: path, disk: true}
}

// With returns the source with a text in the place of one file's.
func (s Source) With(name string, text []byte) Source {
	c := s.clone()
	c.Files[name] = text
	return c
}

// Documents returns the source's YAML files, also if they have mistakes: cluster.yaml, and those that it includes.
func (s Source) Documents() (Source, error) {
	l := newLoader(s)
	if err := l.documents(); len(l.files) == 0 {
		return Source{}, err
	}
	maps.DeleteFunc(l.source.Files, func(name string, _ []byte) bool { return !l.included[name] })
	return l.source, nil
}

func (s Source) clone() Source {
	c := Source{Main: s.Main, Files: map[string][]byte{}, Matches: map[string][]string{}, disk: s.disk}
	maps.Copy(c.Files, s.Files)
	maps.Copy(c.Matches, s.Matches)
	return c
}

// holds says whether reading it gives all that another has.
func (s Source) holds(other Source) bool {
	r := reader{source: s.clone()}
	for name, want := range other.Files {
		if data, err := r.read(name); err != nil || !bytes.Equal(data, want) {
			return false
		}
	}
	for pattern, want := range other.Matches {
		if found, err := r.match(pattern); err != nil || !slices.Equal(found, want) {
			return false
		}
	}
	return s.Main == other.Main && len(other.Files) > 0
}

// A reader adds to a Source what it reads.
type reader struct {
	source Source
	size   int
}

// beside returns the name of a file that another one names.
func (f *file) beside(name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(filepath.Dir(f.name), name)
}

func (r *reader) read(name string) ([]byte, error) {
	path := r.source.Path(name)
	if data, ok := r.source.Files[name]; ok {
		return data, nil
	} else if !r.source.disk {
		return nil, fmt.Errorf("%s is not part of the applied configuration", path)
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a pipe must not hold us
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	data, err := io.ReadAll(io.LimitReader(f, largestFile+1))
	switch r.size += len(data); {
	case err != nil:
		return nil, err
	case len(data) > largestFile:
		return nil, fmt.Errorf("%s is larger than %d MiB; large files belong in the image", path, largestFile>>20)
	case r.size > largestSource || len(r.source.Files) == mostFiles:
		return nil, fmt.Errorf("with %s, the configuration has more than %d files or %d MiB", path, mostFiles, largestSource>>20)
	}
	r.source.Files[name] = data
	return data, nil
}

// match passes over hidden files as a shell does, since editors leave them around.
func (r *reader) match(pattern string) ([]string, error) {
	if !strings.ContainsAny(pattern, "*?[") {
		return []string{pattern}, nil
	} else if found, ok := r.source.Matches[pattern]; ok || !r.source.disk {
		return found, nil
	}
	if above := filepath.Dir(pattern); !strings.ContainsAny(above, "*?[") {
		if _, err := os.ReadDir(r.source.Path(above)); err != nil {
			return nil, err // Glob would find nothing, and so drop all the nodes in it
		}
	}
	folder := filepath.Dir(r.source.Main)
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(r.source.Main)
	found, err := filepath.Glob(Source{Main: literal}.Path(pattern))
	found = slices.DeleteFunc(found, func(path string) bool {
		return strings.HasPrefix(filepath.Base(path), ".") || strings.HasSuffix(path, "~")
	})
	for i, path := range found {
		if relative, err := filepath.Rel(folder, path); err == nil && !filepath.IsAbs(pattern) {
			found[i] = relative
		}
	}
	r.source.Matches[pattern] = found
	return found, err
}

// documents parses cluster.yaml and what it includes, each once.
func (l *loader) documents() error {
	name := filepath.Base(l.source.Main)
	data, err := l.read(name)
	if errors.Is(err, fs.ErrNotExist) {
		return missing{l.source.Main}
	} else if err != nil {
		return err
	}
	l.include(name, data, nil)
	return l.err(l.source)
}

type missing struct{ path string }

func (m missing) Error() string {
	return fmt.Sprintf("there is no %s; huddle-head init writes one", m.path)
}

func (missing) Unwrap() error { return fs.ErrNotExist }

func (l *loader) include(name string, data []byte, chain []string) {
	f := &file{name: name, order: len(l.files), data: data}
	l.files, l.included[name] = append(l.files, f), true
	root := l.parse(f)
	l.top = append(l.top, root)
	chain = append(chain, name)
	for _, includes := range (view{root}).get("include") {
		for _, item := range includes.items() {
			if item.kind != scalar {
				continue // the schema's to report
			}
			found, err := l.match(f.beside(item.text))
			if err != nil {
				l.fail(item, "cannot include %q: %v", item.text, err)
			}
			for _, next := range found {
				same := func(other string) bool { return l.source.Path(other) == l.source.Path(next) }
				if same(name) && next != f.beside(item.text) {
					continue // *.yaml matches the file that it stands in
				} else if slices.ContainsFunc(chain, same) || len(chain) > deepest {
					l.fail(item, "the includes form a loop: %s -> %s", strings.Join(chain, " -> "), next)
				} else if data, err := l.read(next); err != nil {
					l.fail(item, "cannot include %q: %v", item.text, err)
				} else if !l.included[next] {
					l.include(next, data, chain)
				}
			}
		}
	}
}
