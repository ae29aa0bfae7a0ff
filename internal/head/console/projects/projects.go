// Package projects treats each folder in ~/projects as a program that make builds. It stores
// nothing of its own: what to run is read from the Makefile, so a project is the same from ssh.
package projects

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/console/desk"
	"github.com/huddle-hpc/huddle/internal/head/console/files"
)

// shelf is the folder of the home that holds the projects.
const shelf = "projects"

// A Project is a folder, and what to run there.
type Project struct {
	Name string `json:"name"`
	// Folder and Program are absolute. The program need not be built yet.
	Folder  string   `json:"folder"`
	Program string   `json:"program"`
	Args    []string `json:"args"`
	// Path is the folder as the routes of files name it.
	Path string `json:"path"`
	// Makefile is the name of that file, and Main that of the source to show first, if there are any.
	Makefile string    `json:"makefile"`
	Main     string    `json:"main"`
	Language string    `json:"language"`
	Modified time.Time `json:"modified"`
}

// Routes are those of a member's projects.
func Routes(d *desk.Desk) []api.Route {
	b := &builder{Desk: d}
	return []api.Route{
		{Pattern: "GET /api/my/templates", Role: api.Member, Handler: api.Get(listTemplates)},
		{Pattern: "POST /api/my/projects", Role: api.Member, Handler: api.JSON(func(_ *http.Request, in wish) (Project, error) { return create(d, in) })},
		{Pattern: "POST /api/my/projects/{name}/build", Role: api.Member, Handler: api.Lines(b.build)},
		{Pattern: "GET /api/my/projects", Role: api.Member, Handler: api.Get(func(*http.Request) ([]Project, error) { return list(d) })},
		{Pattern: "GET /api/my/projects/{name}", Role: api.Member, Handler: api.Get(func(r *http.Request) (Project, error) { return Find(d, r.PathValue("name")) })},
	}
}

// Find returns a project as it is now.
func Find(d *desk.Desk, name string) (Project, error) {
	missing := api.Errorf(http.StatusNotFound, "there is no project %.100q in ~/%s", name, shelf)
	if name == "" || name[0] == '.' || strings.Contains(name, "/") {
		return Project{}, missing
	}
	p := Project{Name: name, Path: shelf + "/" + name}
	var err error
	if p.Folder, err = files.Resolve(d, p.Path); err != nil {
		return Project{}, err
	}
	info, err := os.Stat(p.Folder)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return Project{}, missing
	} else if err != nil {
		return Project{}, err
	}
	p.Modified = info.ModTime()
	p.survey()
	return p, nil
}

// list puts the latest first.
func list(d *desk.Desk) ([]Project, error) {
	all := []Project{}
	found, err := os.ReadDir(filepath.Join(d.Settings().Home, shelf))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range found {
		if p, err := Find(d, files.Spell(entry.Name())); err == nil {
			all = append(all, p)
		}
	}
	slices.SortStableFunc(all, func(a, b Project) int { return b.Modified.Compare(a.Modified) })
	return all, nil
}
