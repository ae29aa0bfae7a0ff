package packages

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// A Row says where one version of a package is.
type Row struct {
	Name string `json:"package"`
	// Version is empty for those that lack the package. Several have commas between them.
	Version string   `json:"version"`
	Images  []string `json:"images"`
	Nodes   []string `json:"nodes"`
	// Differs says that the nodes' image has another version.
	Differs bool `json:"differs"`
}

// Compare gives the rows for the packages that match a pattern of path.Match. imageOf gives
// the key in images of a node's image, or nothing.
func Compare(pattern string, images map[string]List, nodes []Result, imageOf func(node string) string) (all []Row) {
	names := map[string]bool{}
	lists := slices.Collect(maps.Values(images))
	for _, n := range nodes {
		lists = append(lists, n.Installed)
	}
	for _, list := range lists {
		for _, p := range list {
			names[p.Name] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if matches, _ := path.Match(pattern, name); !matches {
			continue
		}
		var rows []*Row
		row := func(version string, differs bool) *Row {
			if i := slices.IndexFunc(rows, func(r *Row) bool { return r.Version == version && r.Differs == differs }); i >= 0 {
				return rows[i]
			}
			rows = append(rows, &Row{name, version, []string{}, []string{}, differs})
			return rows[len(rows)-1]
		}
		for _, image := range slices.Sorted(maps.Keys(images)) {
			r := row(images[image].versions(name), false)
			r.Images = append(r.Images, image)
		}
		for _, n := range nodes {
			if n.Installed != nil {
				version := n.Installed.versions(name)
				image, booted := images[imageOf(n.Node)]
				r := row(version, booted && image.versions(name) != version)
				r.Nodes = append(r.Nodes, n.Node)
			}
		}
		for _, r := range rows {
			all = append(all, *r)
		}
	}
	return all
}

func (l List) versions(name string) string {
	var versions []string
	for _, p := range l.named(name) {
		versions = append(versions, p.Version)
	}
	return strings.Join(versions, ",")
}

// Uneven keeps the rows of the packages that have more than one.
func Uneven(rows []Row) []Row {
	count := map[string]int{}
	for _, r := range rows {
		count[r.Name]++
	}
	return slices.DeleteFunc(rows, func(r Row) bool { return count[r.Name] == 1 })
}
