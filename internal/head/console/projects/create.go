package projects

import (
	"crypto/rand"
	"embed"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/console/desk"
	"github.com/huddle-hpc/huddle/internal/head/console/files"
)

//go:embed templates
var sources embed.FS

type template struct {
	Name     string `json:"name"`
	Language string `json:"language"`
	About    string `json:"about"`
	// Advice says what to install, if it could not be built here.
	Advice string `json:"advice,omitempty"`
	// compilers are the places where its Makefile looks for one.
	compilers []string
}

var templates = []template{
	{Name: "c", Language: "C", About: "Computes π on any number of ranks, with MPI.", compilers: []string{"mpicc"}},
	{Name: "fortran", Language: "Fortran", About: "The same in modern Fortran, with MPI.", compilers: []string{"mpifort"}},
	{Name: "go", Language: "Go", About: "The same in Go, with Huddle's own package mp.", compilers: []string{"go", "/usr/local/go/bin/go"}},
}

func listTemplates(*http.Request) ([]template, error) {
	installed := func(program string) bool {
		_, err := exec.LookPath(program)
		return err == nil
	}
	all := slices.Clone(templates)
	for i, t := range all {
		if !slices.ContainsFunc(t.compilers, installed) {
			all[i].Advice = adviceFor(t.compilers[0])
		}
	}
	return all, nil
}

type wish struct {
	Name     string `json:"name"`
	Template string `json:"template"`
}

// validName is for new projects, and leaves out what make and shells stumble over.
var validName = regexp.MustCompile(`^[\pL\pN][\pL\pN._-]{0,59}$`)

// create fills a hidden folder and then renames it, so that a project is whole or absent.
func create(d *desk.Desk, in wish) (Project, error) {
	if !validName.MatchString(in.Name) {
		return Project{}, api.Errorf(http.StatusBadRequest, "a project's name starts with a letter or digit, and has up to 60 letters, digits, dots, dashes and underscores")
	} else if !slices.ContainsFunc(templates, func(t template) bool { return t.Name == in.Template }) {
		return Project{}, api.Errorf(http.StatusBadRequest, "there is no template %.100q; take c, fortran or go", in.Template)
	}
	folder := filepath.Join(d.Settings().Home, shelf)
	hidden := filepath.Join(folder, ".huddle-"+rand.Text())
	defer os.RemoveAll(hidden)
	source, err := fs.Sub(sources, "templates/"+in.Template)
	if err == nil {
		err = os.CopyFS(hidden, source)
	}
	if err == nil && in.Template == "go" {
		err = addModules(hidden)
	}
	if err == nil {
		err = files.Move(hidden, filepath.Join(folder, in.Name))
	}
	if err != nil {
		return Project{}, err
	}
	return Find(d, in.Name)
}
