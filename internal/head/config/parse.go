package config

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"regexp"
	"runtime"
	"sort"
	"strings"
	"sync"
	"unicode/utf8"
	"weak"

	"go.yaml.in/yaml/v3"
)

const (
	mostValues = 1_000_000
	deepest    = 32
	byteOrder  = "\ufeff"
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
	root, err := soleDocument(data)
	if root != nil {
		entry := weak.Make(root)
		trees.Store(sum, entry)
		runtime.AddCleanup(root, func(sum [sha256.Size]byte) { trees.CompareAndDelete(sum, entry) }, sum)
	}
	return root, err
}

func soleDocument(data []byte) (root *yaml.Node, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, err
		}
		switch content := document.Content[0]; {
		case isEmpty(content):
		case root != nil:
			return nil, errors.New("this is a second document; take out the --- above it")
		default:
			root = content
		}
	}
}

func isEmpty(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

func (l *loader) parse(f *file) *value {
	nothing := &value{place: place{f, 1}}
	if bytes.IndexByte(f.data, 0) >= 0 {
		l.fail(nothing, "this is not UTF-8 text (it may be UTF-16)")
		return nothing
	}
	var err error
	if f.root, err = decode(f.data); err != nil {
		var cause string
		nothing.line, cause = explain(f.data, err)
		l.fail(nothing, "%s", cause)
	}
	if f.root == nil {
		return nothing
	}
	return l.expand(f, f.root, 0)
}

var (
	parserPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
	bareBrackets = regexp.MustCompile(`^[^#]*[{\[][^#]*[\w.]\[`)
	gluedColon   = regexp.MustCompile(`^ *[a-z_]+:[^\s/]`)
)

const needsSpace = "the colon after a key needs a plain space after it"

// explain finds the first line with which the error appears. The parser's own number is
// often that of the enclosing block, or missing.
func explain(data []byte, err error) (line int, cause string) {
	starts := append(lineStarts(data), len(data))
	line = 1 + sort.Search(len(starts)-2, func(i int) bool {
		_, early := soleDocument(data[:starts[i+1]])
		return early != nil && early.Error() == err.Error()
	})
	text := string(data[starts[line-1]:starts[line]])
	cause = parserPrefix.ReplaceAllString(err.Error(), "")
	switch indent := text[:len(text)-len(strings.TrimLeft(text, " \t"))]; {
	case strings.Contains(indent, "\t"):
		cause = "this line is indented with a tab; YAML takes only spaces"
	case !utf8.ValidString(text):
		cause = "this line is not UTF-8 text"
	case strings.Contains(cause, "mapping values") && line > 1 && gluedColon.Match(data[starts[line-2]:]):
		line, cause = line-1, needsSpace // the parser took both lines for one text
	case strings.Contains(cause, "end of stream"):
		cause = "a quote on this line or above is never closed"
	case bareBrackets.MatchString(text):
		cause += `; inside { } or [ ], a set needs quotes, as in "n[1-4]"`
	case strings.Contains(cause, "expected key"), strings.Contains(cause, "mapping values"):
		cause += "; check the indentation, and put quotes around text that has a colon"
	case strings.Contains(cause, "cannot start any token"), strings.Contains(cause, "alphabetic or numeric"):
		cause += "; text that starts with a sign such as @, % or * needs quotes"
	}
	return line, cause
}

func isLineBreak(r rune) bool {
	return r == '\n' || r == '\r' || r == '\u0085' || r == '\u2028' || r == '\u2029'
}

// lineStarts counts lines as the parser does.
func lineStarts(data []byte) []int {
	starts := []int{len(data) - len(bytes.TrimPrefix(data, []byte(byteOrder)))}
	for at, r := range string(data) {
		if isLineBreak(r) && !bytes.HasPrefix(data[at:], []byte("\r\n")) {
			starts = append(starts, at+utf8.RuneLen(r))
		}
	}
	return starts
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
	case l.overrun, isEmpty(n):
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
