package hosts

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"github.com/huddle-hpc/huddle/internal/hosts/roster"
)

// A source is one namespace of groups.
type source struct {
	name      string
	file      string // where it is defined
	isDefault bool
	groupStore
}

type groupStore interface {
	// members returns a group's expression; the group "*" is every node.
	members(group string) (text string, found bool, err error)
	groups() ([]string, error)
}

// siteGroups resolves groups from Huddle's files, then from ClusterShell's.
// It reads each only when it has to. The zero value is ready to use.
type siteGroups struct {
	loaded   [2]*[]source
	standing *roster.Roster // set once the group "up" was named
}

// Members implements nodeset.Resolver.
func (g *siteGroups) Members(sourceName, group string) (string, error) {
	if sourceName == "" && group == StandingGroup {
		return g.standingMembers()
	}
	var searched []string
	for s, err := range g.sources(sourceName) {
		if err != nil {
			return "", err
		}
		text, found, err := s.members(group)
		if err != nil || found {
			return text, err
		}
		if group == "*" {
			return s.everyGroup()
		}
		searched = append(searched, fmt.Sprintf("source %s of %s", s.name, s.file))
	}
	return "", fmt.Errorf("no group %.80q in %s", group, strings.Join(searched, " or "))
}

// Groups implements nodeset.Resolver.
func (g *siteGroups) Groups(sourceName string) ([]string, error) {
	var all []string
	for s, err := range g.sources(sourceName) {
		if err != nil {
			return nil, err
		}
		names, err := s.groups()
		if err != nil {
			return nil, err
		}
		all = append(all, names...)
	}
	return all, nil
}

// everyGroup stands in for the group "all" in a source that has none.
func (s source) everyGroup() (string, error) {
	names, err := s.groups()
	terms := make([]string, len(names))
	for i, name := range names {
		if strings.Contains(name, ":") || name == StandingGroup {
			name = s.name + ":" + name
		}
		terms[i] = "@" + name
	}
	return strings.Join(terms, ","), err
}

// sources yields the sources of a name, or for "" the default ones, strongest
// first. With none it yields an error.
func (g *siteGroups) sources(name string) iter.Seq2[source, error] {
	return func(yield func(source, error) bool) {
		found := false
		for i, load := range [...]func() ([]source, error){huddleSources, clusterShellSources} {
			if g.loaded[i] == nil {
				sources, err := load()
				if err != nil {
					yield(source{}, err)
					return
				}
				g.loaded[i] = &sources
			}
			for _, s := range *g.loaded[i] {
				if s.name == name || name == "" && s.isDefault {
					if found = true; !yield(s, nil) {
						return
					}
				}
			}
		}
		if !found && name == "" {
			yield(source{}, errors.New("no groups are defined; put them in ~/.config/huddle/groups.yaml"))
		} else if !found {
			yield(source{}, fmt.Errorf("no group source %.80q", name))
		}
	}
}

// huddleSources reads Huddle's own files. The first source of each is a default.
func huddleSources() ([]source, error) {
	paths := []string{filepath.Join(userConfigDir(), "huddle/groups.yaml"), "/etc/huddle/groups.yaml"}
	named := os.Getenv("HUDDLE_GROUPS")
	if named != "" {
		paths = []string{named}
	}
	var all []source
	for _, path := range paths {
		sources, err := yamlSources(path)
		if err != nil && (named != "" || !errors.Is(err, fs.ErrNotExist)) {
			return nil, err
		}
		if len(sources) > 0 {
			sources[0].isDefault = true
		}
		all = append(all, sources...)
	}
	return all, nil
}

// userConfigDir and homeDir fall back to a place that holds nothing, since a
// relative path would run the group commands of the working folder.
func userConfigDir() string {
	if dir, err := os.UserConfigDir(); err == nil {
		return dir
	}
	return noDir
}

func homeDir() string {
	if dir, err := os.UserHomeDir(); err == nil {
		return dir
	}
	return noDir
}

const noDir = "/nonexistent"
