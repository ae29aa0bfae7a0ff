package inspect

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/huddle-hpc/huddle/internal/yamlfile"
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
	root, err := yamlfile.Parse(name, []byte(strings.ReplaceAll(text, "\u00a0", " ")))
	r := reader{name: name}
	switch {
	case err != nil:
		return nil, err
	case root == nil:
		return nil, fmt.Errorf("%s: it is empty; to expect only the defaults, write version: %d", name, Version)
	case root.Kind != yaml.MappingNode:
		return nil, r.errorAt(root, "want lines such as cores: 64, with a space after the colon")
	}
	// A newer version must be named before any key that came with it.
	for _, versions := range []bool{true, false} {
		for entry := range slices.Chunk(root.Content, 2) {
			if (entry[0].Value == "version") == versions {
				if err := r.entry(entry[0], entry[1]); err != nil {
					return nil, err
				}
			}
		}
	}
	return &r.expect, nil
}

type reader struct {
	name   string
	expect Expect
}

func (r *reader) errorAt(place *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", r.name, place.Line, fmt.Sprintf(format, args...))
}

func (r *reader) entry(label, value *yaml.Node) error {
	name := label.Value
	index := slices.IndexFunc(Keys, func(k Key) bool { return k.Name == name })
	if index < 0 {
		var names []string
		for _, key := range Keys {
			names = append(names, key.Name)
		}
		return r.errorAt(label, "there is no key %.40q; the keys are %s", name, strings.Join(names, ", "))
	}
	key := Keys[index]
	switch {
	case key.Form != Single && yamlfile.IsEmpty(value):
	case key.Form == Map && value.Kind != yaml.MappingNode:
		return r.errorAt(label, "%s must hold names with their values, as in {%s}", name, key.Example)
	case key.Form == Map:
		for inner := range slices.Chunk(value.Content, 2) {
			item, err := EntryName(name, inner[0].Value)
			if err != nil {
				return r.errorAt(inner[0], "%s: %.80q %v", name, inner[0].Value, err)
			} else if err := r.value(key, item, inner[1]); err != nil {
				return err
			}
		}
	case key.Form == List && value.Kind == yaml.SequenceNode:
		for _, item := range value.Content {
			if err := r.value(key, "", item); err != nil {
				return err
			}
		}
	default:
		return r.value(key, "", value)
	}
	return nil
}

func (r *reader) value(key Key, item string, node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode && !yamlfile.IsEmpty(node) {
		if err := r.expect.Set(key.Name, item, node.Value); err != nil {
			return r.errorAt(node, "%s: %.80q %v", key.Name, node.Value, err)
		}
		return nil
	}
	example := fmt.Sprintf([]string{Single: "%s", List: "[%s]", Map: "{%s}"}[key.Form], key.Example)
	return r.errorAt(node, "want a plain value here, as in %s: %s", key.Name, example)
}
