package hosts

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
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

// yamlSources reads a file that maps sources to groups to nodes. It walks the
// syntax tree, which keeps names like 007 as written and halves the code that
// the library adds to the binary.
func yamlSources(path string) ([]source, error) {
	text, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	f := groupFile{path: path, tables: map[string]groupTable{}, texts: map[string]string{}}
	parsed, err := parser.ParseBytes([]byte(text), 0)
	if syntax, ok := errors.AsType[yamlError](err); ok {
		return nil, f.errorAt(syntax.GetToken(), "bad YAML: "+syntax.GetMessage())
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var sources []source
	for _, doc := range parsed.Docs {
		switch body := doc.Body.(type) {
		case nil, *ast.NullNode, *ast.DirectiveNode:
		case *ast.MappingNode:
			for _, entry := range body.Values {
				table, err := f.table(entry.Value)
				if err != nil {
					return nil, err
				}
				sources = append(sources, source{name: entry.Key.GetToken().Value, file: path, groupStore: table})
			}
		default:
			return nil, f.errorAt(body.GetToken(), wantSource)
		}
	}
	return sources, nil
}

const wantSource = "want a source's name, and indented under it lines like gpu: 'n[1-4]'"

type yamlError interface {
	error
	GetToken() *token.Token
	GetMessage() string
}

type groupFile struct {
	path   string
	tables map[string]groupTable // by anchor
	texts  map[string]string     // by anchor
}

func (f groupFile) errorAt(t *token.Token, message string) error {
	if t == nil {
		return fmt.Errorf("%s: %s", f.path, message)
	}
	return fmt.Errorf("%s:%d: %s", f.path, t.Position.Line, message)
}

// table reads the groups of one source.
func (f groupFile) table(node ast.Node) (groupTable, error) {
	switch node := node.(type) {
	case *ast.NullNode:
		return nil, nil
	case *ast.AnchorNode, *ast.AliasNode:
		return anchored(f, f.tables, node, f.table)
	case *ast.MappingNode:
		merged, own := groupTable{}, groupTable{}
		for _, entry := range node.Values {
			var err error
			if entry.Key.IsMergeKey() {
				var base groupTable
				base, err = f.table(entry.Value)
				maps.Copy(merged, base)
			} else {
				own[entry.Key.GetToken().Value], err = f.text(entry.Value)
			}
			if err != nil {
				return nil, err
			}
		}
		maps.Copy(merged, own)
		return merged, nil
	}
	return nil, f.errorAt(node.GetToken(), wantSource)
}

// text reads the members of one group.
func (f groupFile) text(node ast.Node) (string, error) {
	switch node := node.(type) {
	case *ast.NullNode:
		return "", nil
	case *ast.AnchorNode, *ast.AliasNode:
		return anchored(f, f.texts, node, f.text)
	case *ast.LiteralNode:
		return withoutComments(node.Value.Value), nil
	case *ast.SequenceNode:
		var all strings.Builder
		for _, item := range node.Values {
			text, err := f.text(item)
			if err != nil {
				return "", err
			}
			if all.Len()+len(text) > maxTextSize {
				return "", f.errorAt(item.GetToken(), "the group is too large")
			}
			if all.Len() > 0 && text != "" {
				all.WriteByte(',')
			}
			all.WriteString(text)
		}
		return all.String(), nil
	case ast.ScalarNode:
		return node.GetToken().Value, nil
	}
	return "", f.errorAt(node.GetToken(), "want a node set, or a list of them")
}

// anchored reads and remembers the value of an &anchor, or recalls an *alias.
func anchored[T any](f groupFile, known map[string]T, node ast.Node, read func(ast.Node) (T, error)) (value T, err error) {
	switch node := node.(type) {
	case *ast.AnchorNode:
		value, err = read(node.Value)
		known[node.Name.GetToken().Value] = value
	case *ast.AliasNode:
		var ok bool
		if value, ok = known[node.Value.GetToken().Value]; !ok {
			err = f.errorAt(node.GetToken(), "this alias has no anchor; a wildcard needs quotes")
		}
	}
	return value, err
}
