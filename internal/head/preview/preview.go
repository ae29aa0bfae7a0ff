// Package preview says what a change of configuration means for the nodes, with equal
// changes told once. It makes every node's files, and so finds any template that fails.
// What it tells is bounded, and never has a secret's content.
package preview

import (
	"maps"
	"reflect"
	"slices"

	"github.com/huddle-hpc/huddle/internal/bundle"
	"github.com/huddle-hpc/huddle/internal/head/batch"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/head/keys"
	"github.com/huddle-hpc/huddle/internal/head/render"
	"github.com/huddle-hpc/huddle/nodeset"
)

// maxWays is how many ways are told in which one value or file changes.
const maxWays = 4

// A Preview has its nodes as folded sets.
type Preview struct {
	Added   string  `json:"added,omitempty"`
	Removed string  `json:"removed,omitempty"`
	Values  []Value `json:"values,omitempty"`
	Files   []File  `json:"files,omitempty"`
	// Reboot are the nodes with some change that needs one.
	Reboot string `json:"reboot,omitempty"`
	// Build names the images that are new and not built, or whose definitions change.
	Build []string `json:"build,omitempty"`
	// Concerned are the nodes that are added or change.
	Concerned []string `json:"-"`
}

// IsEmpty says that nothing changes.
func (p *Preview) IsEmpty() bool { return p.Added+p.Removed == "" && len(p.Values)+len(p.Files) == 0 }

// A Scope says whom a change is for.
type Scope struct {
	// Nodes is empty for a value of the whole cluster.
	Nodes  string `json:"nodes,omitempty"`
	Reboot bool   `json:"reboot,omitempty"`
	// Others, if set, counts further ways of changing that are not told. This stands for all of them.
	Others int `json:"others,omitempty"`
}

// Of compares two configurations. old is nil before the first.
func Of(old, next *config.Cluster, k *keys.Keys, images image.Store) (*Preview, error) {
	p, values, files := &Preview{}, valueChanges{}, fileChanges{}
	if old == nil {
		old = &config.Cluster{}
	} else {
		values.hideVars = old.HasSecretVars() || next.HasSecretVars()
		values.compareClusters(old, next)
	}
	before, after := filesOf(old, k, images), filesOf(next, k, images)
	var added, removed, reboot []string
	for _, n := range next.Nodes {
		given, err := after(n)
		if err != nil {
			return nil, err
		}
		was := old.Node(n.Name)
		if was == nil {
			added, p.Concerned = append(added, n.Name), append(p.Concerned, n.Name)
			continue
		}
		if was == n {
			continue
		}
		had, _ := before(was) // if that fails, it was given none
		needs := max(values.compareNodes(was, n), files.compare(n, had, given))
		if needs >= needsUpdate {
			p.Concerned = append(p.Concerned, n.Name)
		}
		if needs == needsReboot {
			reboot = append(reboot, n.Name)
		}
	}
	for _, n := range old.Nodes {
		if next.Node(n.Name) == nil {
			removed = append(removed, n.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(next.Images)) {
		was := old.Images[name]
		if _, err := images.Current(name); was == nil && err != nil || was != nil && !reflect.DeepEqual(was, next.Images[name]) {
			p.Build = append(p.Build, name)
		}
	}
	p.Added, p.Removed, p.Reboot, p.Values, p.Files = fold(added), fold(removed), fold(reboot), values.list(), files.list()
	return p, nil
}

// A need is what it takes for a running node to have a change.
type need int

const (
	needsNothing need = iota
	needsUpdate
	needsReboot
)

func needFor(reboot bool) need {
	if reboot {
		return needsReboot
	}
	return needsUpdate
}

func fold(names []string) string { return nodeset.Of(names...).String() }

// filesOf takes an image that is not built yet to be what its definition suggests.
func filesOf(c *config.Cluster, k *keys.Keys, images image.Store) func(*config.Node) (bundle.Bundle, error) {
	renderer, families := render.New(c, k), map[string]image.Family{"": ""}
	failure := batch.Attach(renderer, images.Paths, k)
	return func(n *config.Node) (bundle.Bundle, error) {
		if failure != nil {
			return nil, failure
		}
		if _, known := families[n.Image]; !known {
			families[n.Image] = image.Debian
			if version, err := images.Current(n.Image); err == nil {
				families[n.Image] = version.Family
			} else if spec := n.Cluster.Images[n.Image]; spec != nil && spec.Minimal {
				families[n.Image] = image.Minimal
			}
		}
		return renderer.Files(n, families[n.Image])
	}
}

// A way is one in which a value or a file changes, with the nodes for which it does.
type way[Change any] struct {
	change Change
	reboot bool
	nodes  []string
}

// tell lists the ways of each subject, the most common first. rest makes the change that stands for too many.
func tell[Change any](subjects map[string][]*way[Change], scope func(*Change) *Scope, rest func(subject string) Change) (changes []Change) {
	for _, subject := range slices.Sorted(maps.Keys(subjects)) {
		ways := subjects[subject]
		slices.SortStableFunc(ways, func(a, b *way[Change]) int { return len(b.nodes) - len(a.nodes) })
		if len(ways) > maxWays+1 {
			others := &way[Change]{change: rest(subject)}
			scope(&others.change).Others = len(ways) - maxWays
			for _, w := range ways[maxWays:] {
				others.nodes, others.reboot = append(others.nodes, w.nodes...), others.reboot || w.reboot
			}
			ways = append(ways[:maxWays], others)
		}
		for _, w := range ways {
			s := scope(&w.change)
			s.Nodes, s.Reboot = fold(w.nodes), w.reboot
			changes = append(changes, w.change)
		}
	}
	return changes
}
