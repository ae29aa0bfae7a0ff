package hosts

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/huddle-hpc/huddle/internal/yamlfile"
)

// groupTable holds the groups of one source of a YAML file.
type groupTable map[string]string

func (t groupTable) members(group string) (string, bool, error) {
	if group == "*" {
		group = "all"
	}
	text, found := t[group]
	return text, found, nil
}

func (t groupTable) groups() ([]string, error) { return slices.Sorted(maps.Keys(t)), nil }

// yamlSources reads a file that maps sources to groups to nodes.
func yamlSources(path string) ([]source, error) {
	text, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	root, err := yamlfile.Parse(path, []byte(text))
	if err != nil || root == nil {
		return nil, err
	}
	f := groupFile{path: path, room: len(text) + aliasRoom}
	if root.Kind != yaml.MappingNode {
		return nil, f.errorAt(root, wantSource)
	}
	var sources []source
	for entry := range slices.Chunk(root.Content, 2) {
		table := groupTable{}
		if err := f.addGroups(table, entry[1], 0); err != nil {
			return nil, err
		}
		sources = append(sources, source{name: entry[0].Value, file: path, groupStore: table})
	}
	return sources, nil
}

const (
	wantSource = "want a source's name, and indented under it lines like gpu: 'n[1-4]'"

	// Aliases may add about this many bytes to a file, and lead this deep.
	aliasRoom, maxAliasDepth = 16 << 20, 100
)

type groupFile struct {
	path string
	room int // what may still be read
}

func (f *groupFile) errorAt(n *yaml.Node, message string) error {
	return fmt.Errorf("%s:%d: %s", f.path, n.Line, message)
}

// enter follows an alias.
func (f *groupFile) enter(n *yaml.Node, depth int) (*yaml.Node, error) {
	target := cmp.Or(n.Alias, n)
	if f.room -= len(target.Value) + 1; f.room < 0 || depth > maxAliasDepth {
		return nil, f.errorAt(n, "aliases make the file too large; does one hold itself?")
	}
	return target, nil
}

// addGroups reads the groups of one source.
func (f *groupFile) addGroups(table groupTable, n *yaml.Node, depth int) error {
	n, err := f.enter(n, depth)
	switch {
	case err != nil || yamlfile.IsEmpty(n):
		return err
	case n.Kind != yaml.MappingNode:
		return f.errorAt(n, wantSource)
	}
	for entry := range slices.Chunk(n.Content, 2) { // first, so that its own groups win
		if entry[0].Tag == "!!merge" {
			if err := f.addGroups(table, entry[1], depth+1); err != nil {
				return err
			}
		}
	}
	for entry := range slices.Chunk(n.Content, 2) {
		if entry[0].Tag != "!!merge" {
			sets, err := f.appendSets(nil, entry[1], 0)
			if err != nil {
				return err
			}
			table[entry[0].Value] = strings.Join(sets, ",")
		}
	}
	return nil
}

// appendSets reads the members of one group.
func (f *groupFile) appendSets(sets []string, n *yaml.Node, depth int) ([]string, error) {
	n, err := f.enter(n, depth)
	switch {
	case err != nil || yamlfile.IsEmpty(n):
		return sets, err
	case n.Kind == yaml.MappingNode:
		return nil, f.errorAt(n, "want a node set, or a list of them")
	}
	for _, item := range n.Content {
		if sets, err = f.appendSets(sets, item, depth+1); err != nil {
			return nil, err
		}
	}
	if text := withoutComments(n.Value); text != "" {
		sets = append(sets, text)
	}
	return sets, nil
}
