// Package yamlfile parses the YAML files that people write, and explains their mistakes.
//
// It gives the syntax tree, in which a scalar is the text as it was typed: 007, no and
// 52:54:00:00:00:01 never become numbers or booleans.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// ByteOrder is the mark that some editors put first in a file.
const ByteOrder = "\ufeff"

// NeedsSpace explains a line for which HasGluedColon holds.
const NeedsSpace = "the colon after a key needs a plain space after it"

// Decode returns a file's one document, or nil if it has only comments. Its errors are for Explain.
func Decode(data []byte) (root *yaml.Node, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, err
		}
		switch content := document.Content[0]; {
		case IsEmpty(content):
		case root != nil:
			return nil, errors.New("this is a second document; take out the --- above it")
		default:
			root = content
		}
	}
}

// Parse is Decode with errors that name the file and the line. It also refuses a key that is given twice.
func Parse(name string, data []byte) (*yaml.Node, error) {
	root, err := Decode(data)
	if err != nil {
		line, cause := Explain(data, err)
		return nil, fmt.Errorf("%s:%d: bad YAML: %s", name, line, cause)
	}
	if root == nil {
		return nil, nil
	}
	return root, checkKeys(name, root)
}

func checkKeys(name string, n *yaml.Node) error {
	var lines map[string]int
	if n.Kind == yaml.MappingNode {
		lines = make(map[string]int, len(n.Content)/2)
	}
	for i, inner := range n.Content {
		if lines != nil && i%2 == 0 {
			if line, seen := lines[inner.Value]; seen {
				return fmt.Errorf("%s:%d: bad YAML: %.40q is already defined in line %d", name, inner.Line, inner.Value, line)
			}
			lines[inner.Value] = inner.Line
		}
		if err := checkKeys(name, inner); err != nil {
			return err
		}
	}
	return nil
}

// IsEmpty reports whether nothing, or null, was written.
func IsEmpty(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// HasGluedColon reports whether text begins with a key that lacks the space after its colon.
func HasGluedColon(text string) bool { return matches(`^ *[a-z_]+:[^\s/]`, text) }

// matches compiles its pattern each time: only mistakes need it, and every agent would pay at its start.
func matches(pattern, text string) bool { return regexp.MustCompile(pattern).MatchString(text) }

// Explain finds the first line with which an error of Decode appears. The parser's own number is
// often that of the enclosing block, or missing.
func Explain(data []byte, err error) (line int, cause string) {
	starts := append(LineStarts(data), len(data))
	line = 1 + sort.Search(len(starts)-2, func(i int) bool {
		_, early := Decode(data[:starts[i+1]])
		return early != nil && early.Error() == err.Error()
	})
	text := string(data[starts[line-1]:starts[line]])
	cause = regexp.MustCompile(`^yaml: (line \d+: )?`).ReplaceAllString(err.Error(), "")
	switch indent := text[:len(text)-len(strings.TrimLeft(text, " \t"))]; {
	case strings.Contains(indent, "\t"):
		cause = "this line is indented with a tab; YAML takes only spaces"
	case !utf8.ValidString(text):
		cause = "this line is not UTF-8 text"
	case strings.Contains(cause, "mapping values") && line > 1 && HasGluedColon(string(data[starts[line-2]:])):
		line, cause = line-1, NeedsSpace // the parser took both lines for one text
	case strings.Contains(cause, "end of stream"):
		cause = "a quote on this line or above is never closed"
	case matches(`^[^#]*[{\[][^#]*[\w.]\[`, text):
		cause += `; inside { } or [ ], a set needs quotes, as in "n[1-4]"`
	case strings.Contains(cause, "expected key"), strings.Contains(cause, "mapping values"):
		cause += "; check the indentation, and put quotes around text that has a colon"
	case strings.Contains(cause, "cannot start any token"), strings.Contains(cause, "alphabetic or numeric"), strings.Contains(cause, "unknown anchor"):
		cause += "; text that starts with a sign such as @, % or * needs quotes"
	}
	return line, cause
}

// IsLineBreak reports whether the parser ends a line at r.
func IsLineBreak(r rune) bool {
	return r == '\n' || r == '\r' || r == '\u0085' || r == '\u2028' || r == '\u2029'
}

// LineStarts counts lines as the parser does.
func LineStarts(data []byte) []int {
	starts := []int{len(data) - len(bytes.TrimPrefix(data, []byte(ByteOrder)))}
	for at, r := range string(data) {
		if IsLineBreak(r) && !bytes.HasPrefix(data[at:], []byte("\r\n")) {
			starts = append(starts, at+utf8.RuneLen(r))
		}
	}
	return starts
}
