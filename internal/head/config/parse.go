package config

import (
	"bytes"
	"crypto/sha256"
	"runtime"
	"sync"
	"weak"

	"go.yaml.in/yaml/v3"

	"github.com/huddle-hpc/huddle/internal/yamlfile"
)

const (
	mostValues = 1_000_000
	deepest    = 32
)

// A file is one of YAML.
type file struct {
	name  string
	order int
	data  []byte
	root  *yaml.Node // nil if it has only comments
}

type kind uint8

const (
	empty kind = iota
	scalar
	list
	mapping
	// none takes away what would be inherited.
	none
)

// A value is a piece of YAML with its aliases expanded. A scalar is the text as it was
// typed, so 0644, no and 52:54:00:00:00:01 never become numbers or booleans by themselves.
type value struct {
	place
	kind      kind
	key, text string
	inner     []*value
	layer     *layer
	// glued marks a list's item that only a comma parts from the one before.
	glued bool
	count *count
}

// items takes a lone value for a list of one.
func (v *value) items() []*value {
	if v.kind == scalar {
		return []*value{v}
	}
	return v.inner
}

// trees has a weak pointer to each parsed text, under its hash. One edit reads a file at
// several stages, and serve has parsed most of what it is asked to read.
var trees sync.Map

// decode returns a tree that others may share, and so must not be changed.
func decode(data []byte) (*yaml.Node, error) {
	sum := sha256.Sum256(data)
	if known, ok := trees.Load(sum); ok {
		if root := known.(weak.Pointer[yaml.Node]).Value(); root != nil {
			return root, nil
		}
	}
	root, err := yamlfile.Decode(data)
	if root != nil {
		entry := weak.Make(root)
		trees.Store(sum, entry)
		runtime.AddCleanup(root, func(sum [sha256.Size]byte) { trees.CompareAndDelete(sum, entry) }, sum)
	}
	return root, err
}

func (l *loader) parse(f *file) *value {
	nothing := &value{place: place{f, 1}}
	if bytes.IndexByte(f.data, 0) >= 0 {
		l.fail(nothing, "this is not UTF-8 text (it may be UTF-16)")
		return nothing
	}
	var err error
	if f.root, err = decode(f.data); err != nil {
		var cause string
		nothing.line, cause = yamlfile.Explain(f.data, err)
		l.fail(nothing, "%s", cause)
	}
	if f.root == nil {
		return nothing
	}
	return l.expand(f, f.root, 0)
}

func (l *loader) expand(f *file, n *yaml.Node, depth int) *value {
	v := &value{place: place{f, n.Line}}
	if l.values++; l.values > mostValues || depth > deepest {
		if !l.overrun {
			l.fail(v, "with its aliases expanded, this has more than %d values or %d levels", mostValues, deepest)
		}
		l.overrun = true
	}
	switch {
	case l.overrun, yamlfile.IsEmpty(n):
	case n.Kind == yaml.AliasNode:
		return l.expand(f, n.Alias, depth+1)
	case n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str":
		l.fail(v, "YAML takes %.40q for a tag, which this file has no use for; if it is text, put it in quotes", n.Tag)
	case n.Kind == yaml.ScalarNode:
		v.kind, v.text = scalar, n.Value
	case n.Kind == yaml.SequenceNode:
		v.kind = list
		for i, item := range n.Content {
			v.inner = append(v.inner, l.expand(f, item, depth+1))
			if i > 0 {
				last := n.Content[i-1]
				v.inner[i].glued = item.Line == last.Line && item.Column == last.Column+len(last.Value)+1
			}
		}
	default:
		v.kind, v.inner = mapping, l.expandMap(f, n, depth)
	}
	return v
}

func (l *loader) expandMap(f *file, n *yaml.Node, depth int) (members []*value) {
	var merged []*value
	seen := map[string]*value{}
	for i := 0; i < len(n.Content); i += 2 {
		key, member := n.Content[i], l.expand(f, n.Content[i+1], depth+1)
		member.key, member.line = key.Value, key.Line
		switch first := seen[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			l.fail(member, "a key must be plain text")
		case key.Tag == "!!merge" && member.kind == list:
			merged = append(merged, member.inner...)
		case key.Tag == "!!merge":
			merged = append(merged, member)
		case first != nil:
			l.fail(member, "%.80q stands here and at %s; join the two", key.Value, first.place)
		default:
			seen[key.Value] = member
			members = append(members, member)
		}
	}
	for _, from := range merged {
		if from.kind != mapping && !l.overrun {
			l.fail(from, "<< takes a map, or a list of maps")
		}
		for _, member := range from.inner {
			if seen[member.key] == nil {
				seen[member.key] = member
				members = append(members, member)
			}
		}
	}
	return members
}
