package nodeset

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Resolver tells what groups hold. The source "" is the default one.
type Resolver interface {
	// Members returns the expression that a group stands for: blank if the
	// group is empty, and an error if there is no such group. The group "*" is
	// every node of the source. Groups in the expression that name no source
	// are asked of the same one.
	Members(source, group string) (string, error)

	// Groups returns the names of the groups of a source.
	Groups(source string) ([]string, error)
}

// maxNesting stops a resolver that keeps inventing groups.
const maxNesting = 100

type groupKey struct{ source, name string }

func (k groupKey) String() string {
	if k.source == "" {
		return "@" + k.name
	}
	return "@" + k.source + ":" + k.name
}

// addGroups adds the members of groups, whose names still have their @.
func (p *parser) addGroups(b *Builder, groups Set, source string) error {
	if err := p.list(1, groups.Len()); err != nil {
		return err
	}
	for name := range groups.All() {
		key := groupKey{source, name[1:]}
		if source, name, ok := strings.Cut(key.name, ":"); ok {
			key = groupKey{source, name}
		}
		members, err := p.group(key)
		if err != nil {
			return err
		}
		b.AddSet(members)
	}
	return nil
}

func (p *parser) group(key groupKey) (Set, error) {
	if members, ok := p.known[key]; ok {
		return members, nil
	}
	switch loop := slices.Index(p.open, key); {
	case p.groups == nil:
		return Set{}, errors.New("groups and wildcards cannot be used here")
	case key.name == "":
		return Set{}, errors.New("the group has no name")
	case loop >= 0:
		var chain strings.Builder
		for _, link := range p.open[loop:] {
			chain.WriteString(link.String() + " -> ")
		}
		return Set{}, nestedError{fmt.Errorf("a group contains itself: %s%s", &chain, key)}
	case len(p.open) == maxNesting:
		return Set{}, fmt.Errorf("groups are nested more than %d deep", maxNesting)
	}
	p.open = append(p.open, key)
	members, err := p.resolve(key)
	p.open = p.open[:len(p.open)-1]
	if p.known == nil {
		p.known = map[groupKey]Set{}
	}
	p.known[key] = members
	return members, err
}

func (p *parser) resolve(key groupKey) (Set, error) {
	if source, ok := strings.CutPrefix(key.name, "@"); ok {
		names, err := p.groups.Groups(source)
		return Of(names...), err
	}
	text, err := p.groups.Members(key.source, key.name)
	if err != nil || strings.Trim(text, spaces) == "" {
		return Set{}, err
	}
	members, err := p.expression(text, key.source)
	if inner, ok := errors.AsType[nestedError](err); ok {
		return Set{}, inner
	}
	if err != nil {
		return Set{}, nestedError{fmt.Errorf("in group %s: %w", key, err)}
	}
	return members, nil
}

// A nestedError already names the group at fault, so the groups around that
// one pass it on without lengthening it.
type nestedError struct{ error }

func (e nestedError) Unwrap() error { return e.error }

// addMatches adds the nodes of source that match one of the wildcard masks.
func (p *parser) addMatches(b *Builder, masks Set, source string) error {
	all, err := p.group(groupKey{source, "*"})
	if err != nil {
		return err
	}
	if err := p.list(int64(masks.Len()), max(all.Len(), 1)); err != nil {
		return err
	}
	found := false
	for mask := range masks.All() {
		for name := range all.All() {
			matches, err := path.Match(mask, name)
			if err != nil {
				return err
			}
			if matches {
				b.Add(name)
				found = true
			}
		}
	}
	if !found {
		return errors.New("the wildcard matches no node")
	}
	return nil
}
