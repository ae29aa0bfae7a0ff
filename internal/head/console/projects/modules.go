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

// carried has golang.org/x/sys if make has built this program. Others' code is not committed.
//
//go:embed all:carried
var carried embed.FS

// addModules makes a folder a Go module with its own copy of mp, since Huddle's module is not published.
func addModules(project string) error {
	const ours, sys = "github.com/huddle-hpc/huddle", "golang.org/x/sys"
	linesOf := func(file, start string) string {
		text, _ := huddle.Source.ReadFile(file) // it is embedded
		return strings.Join(regexp.MustCompile(`(?m)^`+start+` .*\n`).FindAllString(string(text), -1), "")
	}
	language, needsSys := linesOf("go.mod", "go"), linesOf("go.mod", "\t"+sys)
	err := os.CopyFS(filepath.Join(project, "lib/huddle"), withoutTests{huddle.Source})
	module := fmt.Sprintf("module pi\n\n%s\nrequire (\n\t%s v0.0.0\n%s)\n\nreplace %[2]s => ./lib/huddle\n", language, ours, needsSys)
	texts := map[string]string{
		"lib/huddle/go.mod": fmt.Sprintf("module %s\n\n%s\nrequire %s", ours, language, needsSys[1:]),
		"lib/huddle/go.sum": linesOf("go.sum", sys),
	}
	if _, absent := fs.Stat(carried, "carried/_sys"); absent != nil {
		texts["go.sum"] = linesOf("go.sum", sys)
	} else {
		source, _ := fs.Sub(carried, "carried/_sys") // the name is valid
		err = errors.Join(err, os.CopyFS(filepath.Join(project, "lib/sys"), source))
		texts["lib/sys/go.mod"] = fmt.Sprintf("module %s\n\n%s", sys, language)
		module += fmt.Sprintf("\nreplace %s => ./lib/sys\n", sys)
	}
	texts["go.mod"] = module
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
