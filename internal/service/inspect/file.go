package inspect

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// OwnFile is where a node keeps what is expected of it.
const OwnFile = "/etc/huddle/check.yaml"

const largestFile = 64 << 10

// Load reads a file of expectations. An error names the line.
func Load(path string) (*Expect, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, largestFile+1))
	if err != nil {
		return nil, err
	}
	return Parse(path, string(data))
}

// Parse is Load for the text of the file with this name.
func Parse(name, text string) (*Expect, error) {
	if len(text) > largestFile {
		return nil, fmt.Errorf("%s: larger than %d KiB", name, largestFile>>10)
	} else if strings.Contains(text, "\x00") {
		return nil, fmt.Errorf("%s: not UTF-8 text (it may be UTF-16)", name)
	}
	text = strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n", "\u00a0", " ").Replace(text)
	r := reader{name: name}
	for i, line := range strings.Split(text, "\n") {
		if line, _, _ = strings.Cut(line, "#"); !utf8.ValidString(line) {
			return nil, fmt.Errorf("%s:%d: this line is not UTF-8 text", name, i+1)
		} else if strings.HasPrefix(strings.TrimLeft(line, " "), "\t") && strings.TrimSpace(line) != "" {
			return nil, fmt.Errorf("%s:%d: this line is indented with a tab; YAML takes only spaces", name, i+1)
		}
	}
	// The syntax tree keeps values as they were typed, and spares the program the library's decoder.
	parsed, err := parser.ParseBytes([]byte(text), 0)
	if syntax, ok := errors.AsType[syntaxError](err); ok && syntax.GetToken() != nil {
		return nil, r.errorAt(syntax, "bad YAML: %s", syntax.GetMessage())
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for _, doc := range parsed.Docs {
		switch body := doc.Body.(type) {
		case nil, *ast.NullNode, *ast.DirectiveNode:
		case *ast.MappingNode:
			err = r.document(body)
		default:
			err = r.errorAt(body, "want lines such as cores: 64, with a space after the colon")
		}
		if err != nil {
			return nil, err
		}
	}
	if !r.begun {
		return nil, fmt.Errorf("%s: it is empty; to expect only the defaults, write version: %d", name, Version)
	}
	return &r.expect, nil
}

type placed interface{ GetToken() *token.Token }

type syntaxError interface {
	error
	placed
	GetMessage() string
}

type reader struct {
	name   string
	expect Expect
	begun  bool
}

func (r *reader) errorAt(place placed, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", r.name, place.GetToken().Position.Line, fmt.Sprintf(format, args...))
}

func (r *reader) document(body *ast.MappingNode) error {
	if r.begun {
		return r.errorAt(body, "this is a second document; take out the --- above it")
	}
	r.begun = true
	// A newer version must be named before any key that came with it.
	for _, versions := range []bool{true, false} {
		for _, entry := range body.Values {
			if name := entry.Key.GetToken().Value; (name == "version") == versions {
				if err := r.key(name, entry); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (r *reader) key(name string, entry *ast.MappingValueNode) error {
	index := slices.IndexFunc(Keys, func(k Key) bool { return k.Name == name })
	if index < 0 {
		var names []string
		for _, key := range Keys {
			names = append(names, key.Name)
		}
		return r.errorAt(entry.Key, "there is no key %.40q; the keys are %s", name, strings.Join(names, ", "))
	}
	key := Keys[index]
	list, isList := entry.Value.(*ast.SequenceNode)
	table, isMap := entry.Value.(*ast.MappingNode)
	switch {
	case key.Form != Single && entry.Value.Type() == ast.NullType:
	case key.Form == Map && !isMap:
		return r.errorAt(entry.Key, "%s must hold names with their values, as in {%s}", name, key.Example)
	case key.Form == Map:
		for _, inner := range table.Values {
			typed := inner.Key.GetToken().Value
			item, err := EntryName(name, typed)
			if err != nil {
				return r.errorAt(inner.Key, "%s: %.80q %v", name, typed, err)
			} else if err := r.value(key, item, inner.Value); err != nil {
				return err
			}
		}
	case key.Form == List && isList:
		for _, item := range list.Values {
			if err := r.value(key, "", item); err != nil {
				return err
			}
		}
	default:
		return r.value(key, "", entry.Value)
	}
	return nil
}

func (r *reader) value(key Key, item string, node ast.Node) error {
	switch node.(type) {
	case *ast.StringNode, *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode:
		text := node.GetToken().Value
		if err := r.expect.Set(key.Name, item, text); err != nil {
			return r.errorAt(node, "%s: %.80q %v", key.Name, text, err)
		}
		return nil
	}
	example := fmt.Sprintf([]string{Single: "%s", List: "[%s]", Map: "{%s}"}[key.Form], key.Example)
	return r.errorAt(node, "want a plain value here, as in %s: %s", key.Name, example)
}
