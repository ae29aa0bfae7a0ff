package config

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/huddle-hpc/huddle/internal/yamlfile"
	"github.com/huddle-hpc/huddle/nodeset"
)

// An Edit changes one value, such as {"nodes", "n01", "mac"}, and makes what leads to it.
type Edit struct {
	Path []string
	// Set is the new value, unless Add or Remove changes a list. "none" takes the value away.
	Set         string   `json:",omitempty"`
	Add, Remove []string `json:",omitempty"`
	// Drop takes the key out of the text, with all that stands under it. Set may then bring it back.
	Drop bool `json:",omitempty"`
}

// SetMAC returns the edit that gives a node a machine, or with the zero MAC forgets it.
func SetMAC(node string, mac MAC) Edit {
	e := Edit{Path: []string{"nodes", node, "mac"}, Set: "none"}
	if mac != (MAC{}) {
		e.Set = mac.String()
	}
	return e
}

func (e Edit) isList() bool { return len(e.Add)+len(e.Remove) > 0 }

// Has says whether the node, user or image that an edit is about exists.
func (c *Cluster) Has(e Edit) bool {
	switch {
	case len(e.Path) > 1 && e.Path[0] == "nodes":
		return c.Node(e.Path[1]) != nil
	case len(e.Path) > 1 && e.Path[0] == "users":
		return c.User(e.Path[1]) != nil
	case len(e.Path) > 1 && e.Path[0] == "images":
		return c.Images[e.Path[1]] != nil
	}
	return true
}

// A Draft is the YAML of a source, which need not be a valid configuration.
type Draft struct {
	// Source has the files as they were read.
	Source  Source
	files   []*file
	members map[*yaml.Node]map[string]int
	sets    map[*file]nodeset.Set
	// holders has the files that have a section's entry, such as {"nodes", "n01"}.
	holders map[[2]string][]*file
}

// Draft parses the source.
func (s Source) Draft() (*Draft, error) {
	l := newLoader(s)
	if err := l.documents(); err != nil {
		return nil, err
	} else if l.files[0].root == nil {
		return nil, fmt.Errorf("%s is empty", s.Main)
	}
	d := &Draft{Source: l.source, files: l.files, members: map[*yaml.Node]map[string]int{}, sets: map[*file]nodeset.Set{}, holders: map[[2]string][]*file{}}
	for _, f := range d.files {
		for section := range d.keys(f.root) {
			_, entries := d.member(f.root, section)
			for name := range d.keys(entries) {
				d.holders[[2]string{section, name}] = append(d.holders[[2]string{section, name}], f)
			}
		}
	}
	return d, nil
}

// candidates returns the files that have the entry of a path, or all if none has.
func (d *Draft) candidates(path []string) []*file {
	var entry [2]string
	if copy(entry[:], path) == len(entry) && d.holders[entry] != nil {
		return d.holders[entry]
	}
	return d.files
}

// keys returns where each key of a map stands in its content.
func (d *Draft) keys(n *yaml.Node) map[string]int {
	if n == nil || n.Kind != yaml.MappingNode {
		return nil
	}
	if d.members[n] == nil {
		d.members[n] = map[string]int{}
		for i := 0; i < len(n.Content); i += 2 {
			text := n.Content[i].Value
			if strings.Contains(text, "[") {
				if set, err := nodeset.Parse(text); err == nil && set.Len() == 1 {
					text = set.String() // n[01] is the entry of n01
				}
			}
			d.members[n][text] = i
		}
	}
	return d.members[n]
}

// member returns a key of a map and its value, or nils.
func (d *Draft) member(n *yaml.Node, name string) (key, value *yaml.Node) {
	if at, ok := d.keys(n)[name]; ok {
		return n.Content[at], n.Content[at+1]
	}
	return nil, nil
}

// follow returns how much of a path a file has, and what stands there.
func (d *Draft) follow(f *file, path []string) (depth int, n *yaml.Node) {
	for n = f.root; depth < len(path); depth++ {
		_, next := d.member(n, path[depth])
		if next == nil {
			break
		}
		n = next
	}
	return depth, n
}

// nodesOf returns the nodes that a file has in sets.
func (d *Draft) nodesOf(f *file) nodeset.Set {
	if _, known := d.sets[f]; !known {
		var b nodeset.Builder
		if _, nodes := d.member(f.root, "nodes"); nodes != nil {
			for i := 0; i < len(nodes.Content); i += 2 {
				_ = b.Parse(nodes.Content[i].Value, nil) // a bad one has no nodes
			}
		}
		d.sets[f] = b.Set()
	}
	return d.sets[f]
}

// Where names the file that an edit goes into: the one that has the most of its path.
func (d *Draft) Where(e Edit) string { return d.home(e).name }

func (d *Draft) home(e Edit) *file {
	best, most := d.files[0], 0
	for _, f := range d.candidates(e.Path) {
		depth, _ := d.follow(f, e.Path)
		score := 2 * depth
		if depth == 1 && len(e.Path) > 1 && e.Path[0] == "nodes" && len(d.files) > 1 {
			if score++; !d.nodesOf(f).Contains(e.Path[1]) {
				score = 0 // a new node goes into cluster.yaml, not into some rack's file
			}
		}
		if score > most {
			best, most = f, score
		}
	}
	return best
}

// States returns what the files say now of all that some edits would change.
func (d *Draft) States(edits []Edit) map[string]string {
	states := map[string]string{}
	for _, e := range edits {
		var texts []string
		if depth, n := d.follow(d.home(e), e.Path); depth == len(e.Path) {
			texts = wordsOf(n)
		}
		key := strings.Join(e.Path, " ")
		if !e.isList() {
			states[key] = strings.Join(texts, " ")
		}
		for _, item := range slices.Concat(e.Add, e.Remove) {
			states[key+" "+item] = fmt.Sprint(slices.Contains(texts, item))
		}
	}
	return states
}

// Words returns what the files say under some keys, split at white space.
func (d *Draft) Words(path ...string) (words []string) {
	for _, f := range d.candidates(path) {
		if depth, n := d.follow(f, path); depth == len(path) {
			words = append(words, wordsOf(n)...)
		}
	}
	return words
}

func wordsOf(n *yaml.Node) (texts []string) {
	if n.Kind == yaml.ScalarNode && !yamlfile.IsEmpty(n) {
		return strings.Fields(n.Value)
	}
	for _, item := range n.Content {
		texts = append(texts, wordsOf(item)...)
	}
	return texts
}

// A wish is all that some edits want of one value.
type wish struct {
	Edit
	keys  []string
	inner map[string]*wish
}

func (w *wish) take(e Edit) {
	for _, key := range e.Path {
		if w.inner == nil {
			w.inner = map[string]*wish{}
		}
		if w.inner[key] == nil {
			w.keys, w.inner[key] = append(w.keys, key), &wish{}
		}
		w = w.inner[key]
	}
	w.Path, w.Set, w.Drop = e.Path, e.Set, e.Drop
	for _, item := range e.Remove {
		w.Add, w.Remove = without(w.Add, item), append(w.Remove, item)
	}
	for _, item := range e.Add {
		w.Add, w.Remove = append(without(w.Add, item), item), without(w.Remove, item)
	}
}

func without(items []string, gone ...string) []string {
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool { return slices.Contains(gone, item) })
}

// Edit returns the source with the edits made, and every other byte as it was.
func (d *Draft) Edit(edits []Edit) (Source, error) {
	wishes := map[*file]*wish{}
	for _, f := range d.files {
		wishes[f] = &wish{}
	}
	for _, e := range edits {
		var home *file
		if e.Set != "" || e.isList() {
			home = d.home(e)
			wishes[home].take(e)
		}
		if !e.Drop && len(e.Remove) == 0 {
			continue
		}
		for _, f := range d.candidates(e.Path) {
			if depth, _ := d.follow(f, e.Path); f != home && depth == len(e.Path) {
				wishes[f].take(Edit{Path: e.Path, Remove: e.Remove, Drop: e.Drop})
			}
		}
	}
	edited := d.Source.clone()
	for _, f := range d.files {
		if len(wishes[f].keys) == 0 {
			continue
		}
		data, err := d.splice(f, wishes[f])
		if err != nil {
			return Source{}, err
		}
		edited.Files[f.name] = data
	}
	return edited, nil
}
