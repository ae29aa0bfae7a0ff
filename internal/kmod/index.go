// Package kmod does what modprobe does, for an initrd. The head reads a kernel's Index,
// keeps the part that a booting node may need, and packs that with those modules. On the
// node, a Loader finds them by name or by a device's modalias.
package kmod

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// An Index is what depmod and modprobe.d say of a kernel's modules. Names have
// underscores in place of dashes.
type Index struct {
	Modules map[string]*Module
	Aliases []Alias
	Builtin []string
}

// A Module is one that can be loaded.
type Module struct {
	// Path is its file, from the kernel's folder.
	Path string `json:"-"`
	// Needs are the modules that it cannot do without.
	Needs []string `json:",omitempty"`
	// Before and After are names or aliases that are loaded around it, where they can be.
	Before  []string `json:",omitempty"`
	After   []string `json:",omitempty"`
	Options []string `json:",omitempty"`
	// Blacklisted keeps aliases from leading to it.
	Blacklisted bool `json:",omitempty"`
	// Firmware is filled in by whoever packs it.
	Firmware []string `json:",omitempty"`
}

// An Alias is a shell pattern, and the module for what matches it.
type Alias [2]string

// Read takes the index from a kernel's folder, such as /lib/modules/RELEASE.
func Read(readFile func(name string) ([]byte, error)) (*Index, error) {
	ix := &Index{Modules: map[string]*Module{}}
	text, err := readFile("modules.dep")
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(text)) {
		if file, needs, ok := strings.Cut(line, ":"); ok {
			ix.Modules[nameOf(file)] = &Module{Path: file, Needs: namesOf(needs)}
		}
	}
	for _, name := range []string{"modules.builtin", "modules.alias", "modules.softdep"} {
		switch text, err := readFile(name); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, err
		case name == "modules.builtin":
			ix.Builtin = namesOf(string(text))
		default:
			ix.Configure(string(text))
		}
	}
	return ix, nil
}

func nameOf(file string) string {
	name, _, _ := strings.Cut(path.Base(file), ".")
	return normal(name)
}

func namesOf(files string) (names []string) {
	for file := range strings.FieldsSeq(files) {
		names = append(names, nameOf(file))
	}
	return names
}

// normal turns dashes into underscores, except in a pattern's ranges.
func normal(name string) string {
	inRange := false
	return strings.Map(func(r rune) rune {
		if r == '[' || r == ']' {
			inRange = r == '['
		}
		if r == '-' && !inRange {
			return '_'
		}
		return r
	}, name)
}

// Configure takes the alias, softdep, options and blacklist lines of a file in the
// language of modprobe.d.
func (ix *Index) Configure(text string) {
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", "")) {
		words := strings.Fields(line)
		if len(words) < 2 {
			continue
		}
		switch m := ix.Modules[normal(words[1])]; {
		case words[0] == "alias" && len(words) == 3:
			ix.Aliases = append(ix.Aliases, Alias{normal(words[1]), normal(words[2])})
		case m == nil:
		case words[0] == "blacklist":
			m.Blacklisted = true
		case words[0] == "options":
			m.Options = append(m.Options, words[2:]...)
		case words[0] == "softdep":
			m.addSoft(words[2:])
		}
	}
}

func (m *Module) addSoft(words []string) {
	var list *[]string
	for _, word := range words {
		switch {
		case word == "pre:":
			list = &m.Before
		case word == "post:":
			list = &m.After
		case list != nil:
			*list = append(*list, word)
		}
	}
}

// ConfigureFromKernel takes MODULE.OPTION and modprobe.blacklist= from the kernel's arguments.
func (ix *Index) ConfigureFromKernel(args []string) {
	for _, arg := range args {
		name, option, ok := strings.Cut(arg, ".")
		if list, is := strings.CutPrefix(arg, "modprobe.blacklist="); is {
			ix.Configure("blacklist " + strings.ReplaceAll(list, ",", "\nblacklist "))
		} else if m := ix.Modules[normal(name)]; ok && m != nil {
			if strings.ContainsAny(option, " \t") { // the kernel splits the options again
				option = `"` + option + `"`
			}
			m.Options = append(m.Options, option)
		}
	}
}

// Has tells whether the kernel has a module, built in or not.
func (ix *Index) Has(name string) bool {
	return ix.Modules[normal(name)] != nil || slices.Contains(ix.Builtin, normal(name))
}

// Lookup returns the module of a name, or else those of which it is an alias.
func (ix *Index) Lookup(name string) (found []string) {
	if name = normal(name); ix.Modules[name] != nil {
		return []string{name}
	}
	for _, alias := range ix.Aliases {
		if !matches(alias[0], name) {
			continue
		}
		if m := ix.Modules[alias[1]]; m != nil && !m.Blacklisted && !slices.Contains(found, alias[1]) {
			found = append(found, alias[1])
		}
	}
	return found
}

func matches(pattern, name string) bool {
	for i := 0; i < len(pattern) && pattern[i] != '*' && pattern[i] != '?' && pattern[i] != '['; i++ {
		if i == len(name) || name[i] != pattern[i] {
			return false // as for nearly all, and far sooner than path.Match
		}
	}
	matched, _ := path.Match(strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	return matched
}

// Order returns modules with all that goes with them, in an order in which they can be loaded.
func (ix *Index) Order(names ...string) (order []string) {
	seen := map[string]bool{}
	var visit func(names []string)
	visit = func(names []string) {
		for _, name := range names {
			m := ix.Modules[name]
			if m == nil || seen[name] {
				continue
			}
			seen[name] = true
			visit(m.Needs)
			for _, soft := range m.Before {
				visit(ix.Lookup(soft))
			}
			order = append(order, name)
			for _, soft := range m.After {
				visit(ix.Lookup(soft))
			}
		}
	}
	visit(names)
	return order
}

// Only returns the part of the index that is about some modules and what goes with them.
func (ix *Index) Only(names ...string) *Index {
	part := &Index{Modules: map[string]*Module{}, Builtin: ix.Builtin}
	for _, name := range ix.Order(names...) {
		part.Modules[name] = ix.Modules[name]
	}
	for _, alias := range ix.Aliases {
		if part.Modules[alias[1]] != nil {
			part.Aliases = append(part.Aliases, alias)
		}
	}
	return part
}
