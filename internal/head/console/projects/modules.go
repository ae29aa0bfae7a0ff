package projects

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle"
)

// addModules makes a folder a Go module with its own copy of mp, since Huddle's module is not published.
func addModules(project string) error {
	const ours = "github.com/huddle-hpc/huddle"
	own, _ := huddle.Source.ReadFile("go.mod") // it is embedded
	language := regexp.MustCompile(`(?m)^go .*\n`).Find(own)
	err := os.CopyFS(filepath.Join(project, "lib/huddle"), withoutTests{huddle.Source})
	texts := map[string]string{
		"go.mod":            fmt.Sprintf("module pi\n\n%s\nrequire %s v0.0.0\n\nreplace %[2]s => ./lib/huddle\n", language, ours),
		"lib/huddle/go.mod": fmt.Sprintf("module %s\n\n%s", ours, language),
	}
	for name, text := range texts {
		err = errors.Join(err, os.WriteFile(filepath.Join(project, name), []byte(text), 0o666))
	}
	return err
}

type withoutTests struct{ embed.FS }

func (w withoutTests) ReadDir(name string) ([]fs.DirEntry, error) {
	all, err := w.FS.ReadDir(name)
	return slices.DeleteFunc(all, func(e fs.DirEntry) bool { return strings.HasSuffix(e.Name(), "_test.go") || e.Name() == "testdata" }), err
}
