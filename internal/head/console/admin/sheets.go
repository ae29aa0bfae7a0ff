package admin

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

// sheets are the configuration's YAML files as they lie on the disk. They never change.
type sheets struct {
	seen, served config.Source
	names        []string
	// texts are without secrets. A mark means the same in all, so it can be moved between them.
	texts      map[string]string
	unhideable map[string]error
	veil       *config.Veil
	unapplied  []Diff
}

type sheetsKey struct {
	served *config.Cluster
	disk   string
}

func readSheets(main string, served config.Source) (s *sheets, err error) {
	s = &sheets{served: served, texts: map[string]string{}, unhideable: map[string]error{}}
	if s.seen, err = config.OnDisk(main).Documents(); err != nil {
		return nil, err
	}
	s.names, s.veil = slices.Sorted(maps.Keys(s.seen.Files)), config.NewVeil(s.seen, served)
	for _, name := range s.names {
		s.texts[name], s.unhideable[name] = s.veil.Hide(s.seen.Files[name])
	}
	if s.unapplied, err = diffs(served, s.seen); err != nil { // a file is broken, which checking any other tells too
		s.unapplied = []Diff{{File: filepath.Base(main), Diff: err.Error()}}
	}
	return s, nil
}

// fingerprint changes with the files of a source and with what its patterns match.
func fingerprint(source *config.Source) string {
	if source == nil {
		return ""
	}
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(source.Files)) {
		data, _ := os.ReadFile(source.Path(name)) // reading the sheets says why not
		fmt.Fprintf(sum, "%q %x", name, sha256.Sum256(data))
	}
	for _, pattern := range append(slices.Sorted(maps.Keys(source.Matches)), "*.y*ml") { // an included file may have been missing
		found, _ := filepath.Glob(source.Path(pattern))
		fmt.Fprint(sum, found)
	}
	return string(sum.Sum(nil))
}

// veilPast knows the secrets in some files of the first source, which another file's comment may repeat.
func veilPast(names []string, sources ...config.Source) *config.Veil {
	veil := config.NewVeil(sources...)
	for _, name := range names {
		_, _ = veil.Hide(sources[0].Files[name]) // one that is broken has none to tell
	}
	return veil
}

var mark = regexp.MustCompile(`\(hidden-\d+\)`)

// laidBare finds the marks of an edited text that stand where their secrets would not be hidden again.
func (s *sheets) laidBare(name, edited string, restored []byte) (mistakes config.Mistakes) {
	if edited == string(restored) {
		return nil
	}
	next, err := veilPast(s.names[:slices.Index(s.names, name)], s.seen, s.seen.With(name, restored), s.served).Hide(restored)
	if err != nil {
		return nil //nolint:nilerr // it is not YAML, which is told without quoting it
	}
	again := strings.Split(mark.ReplaceAllString(next, ""), "\n")
	for i, line := range strings.Split(edited, "\n") {
		for _, each := range mark.FindAllString(line, -1) {
			secret, _ := s.veil.Restore(each, s.seen.Files[name]) // the whole text was restored
			if i >= len(again) || strings.Count(again[i], string(secret)) > strings.Count(mark.ReplaceAllString(line, ""), string(secret)) {
				mistakes = append(mistakes, fmt.Sprintf("%s:%d: %s would not stay hidden here; put it where a secret belongs, type over it, or take it out",
					s.seen.Path(name), i+1, each))
			}
		}
	}
	return mistakes
}
