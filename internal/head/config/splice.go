package config

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/huddle-hpc/huddle/internal/yamlfile"
)

// A splicer changes a file's text in place. Printing the parsed tree would lose the layout.
type splicer struct {
	*Draft
	file    *file
	starts  []int
	newline string
	cuts    []cut
	err     error
}

type cut struct {
	from, to int
	text     string
}

func (d *Draft) splice(f *file, w *wish) ([]byte, error) {
	s := &splicer{Draft: d, file: f, starts: append(yamlfile.LineStarts(f.data), len(f.data)), newline: "\n"}
	if end := string(f.data[s.lineEnd(1):s.starts[1]]); strings.HasPrefix(end, "\r") {
		s.newline = end
	}
	s.change(nil, f.root, w, false)
	slices.SortStableFunc(s.cuts, func(a, b cut) int { return a.from - b.from })
	var out []byte
	at := 0
	for _, c := range s.cuts {
		out = append(append(out, f.data[at:max(at, c.from)]...), strings.ReplaceAll(c.text, "\n", s.newline)...)
		at = max(at, c.to)
	}
	out = append(out, f.data[at:]...)
	if root, err := decode(out); err != nil || !s.keepsRest(f.root, root, w) {
		s.refuse(f.root, "is laid out in an unusual way")
	}
	return out, s.err
}

// keepsRest says that what was wished for is there, and that nothing else differs.
// Lines that are indented less than they should be pass the parser, and may have had new ones put among them.
func (s *splicer) keepsRest(old, next *yaml.Node, w *wish) bool {
	if old == nil || old.Kind != yaml.MappingNode || w.inner == nil {
		return true
	}
	for name, inner := range w.inner {
		if key, _ := s.member(next, name); key == nil && !inner.Drop {
			return false
		}
	}
	for _, keys := range []map[string]int{s.keys(old), s.keys(next)} {
		for name := range keys {
			_, was := s.member(old, name)
			_, now := s.member(next, name)
			if inner := w.inner[name]; inner == nil && !sameTree(was, now) || inner != nil && !s.keepsRest(was, now, inner) {
				return false
			}
		}
	}
	return true
}

// sameTree lets a block of text that ended the file gain the end of its last line.
func sameTree(old, next *yaml.Node) bool {
	return old != nil && next != nil && old.Kind == next.Kind && (old.Value == next.Value || old.Value+"\n" == next.Value) &&
		slices.EqualFunc(old.Content, next.Content, sameTree)
}

func (s *splicer) refuse(n *yaml.Node, why string) {
	s.err = cmp.Or(s.err, fmt.Errorf("%s:%d: cannot edit this, since it %s; make the change by hand", s.Source.Path(s.file.name), n.Line, why))
}

func (s *splicer) put(from, to int, text string) { s.cuts = append(s.cuts, cut{from, to, text}) }

// line returns the text of a line, counted from 1, without its end.
func (s *splicer) line(number int) string {
	return strings.TrimRightFunc(string(s.file.data[s.starts[number-1]:s.starts[number]]), yamlfile.IsLineBreak)
}

func (s *splicer) lineEnd(number int) int { return s.starts[number-1] + len(s.line(number)) }

func (s *splicer) start(n *yaml.Node) int {
	at := s.starts[n.Line-1]
	for range n.Column - 1 {
		_, size := utf8.DecodeRune(s.file.data[at:])
		at += size
	}
	return at
}

var (
	quoted     = regexp.MustCompile(`^(?:"(?:[^"\\]|\\[\s\S])*"|'(?:[^']|'')*')`)
	colonAfter = regexp.MustCompile(`^[ \t]*:`)
	commaAfter = regexp.MustCompile(`^\s*,([ \t]*#?)`)
	closing    = regexp.MustCompile(`^(?:[\s,]|#.*)*[\]}]`)
	plainWord  = regexp.MustCompile(`^[\w/][\w./+-]*$`)
)

// end returns where a scalar or an alias ends.
func (s *splicer) end(n *yaml.Node) int {
	at, text := s.start(n), n.Value
	if n.Kind == yaml.AliasNode {
		text = "*" + text
	} else if n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
		text = string(quoted.Find(s.file.data[at:]))
	}
	if n.Content != nil || n.Anchor != "" || n.Style&yaml.TaggedStyle != 0 || !bytes.HasPrefix(s.file.data[at:], []byte(text)) {
		s.refuse(n, "is not a simple value on one line")
		return at
	}
	return at + len(text)
}

func quote(text string) string {
	if plainWord.MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	return strconv.Quote(text)
}

func flowList(items []string) string { return "[" + joinQuoted(items) + "]" }

func joinQuoted(items []string) string {
	var each []string
	for _, item := range items {
		each = append(each, quote(item))
	}
	return strings.Join(each, ", ")
}

// flow returns the wish as a new value.
func (w *wish) flow() string {
	if w.inner != nil {
		return "{" + w.flowMembers(w.keys) + "}"
	} else if w.isList() {
		return flowList(w.Add)
	}
	return quote(w.Set)
}

func (w *wish) flowMembers(keys []string) string {
	var each []string
	for _, key := range keys {
		each = append(each, quote(key)+": "+w.inner[key].flow())
	}
	return strings.Join(each, ", ")
}

// block returns new lines for some keys. A whole section gets a line for each thing in it.
func (w *wish) block(keys []string, indent int, top bool) string {
	var out strings.Builder
	for _, key := range keys {
		out.WriteString("\n" + strings.Repeat(" ", indent) + quote(key) + ":")
		if inner := w.inner[key]; top && inner.inner != nil {
			out.WriteString(inner.block(inner.keys, indent+2, false))
		} else {
			out.WriteString(" " + inner.flow())
		}
	}
	return out.String()
}

func (s *splicer) change(key, n *yaml.Node, w *wish, inFlow bool) {
	switch {
	case n.Anchor != "":
		s.refuse(n, "has the anchor &"+n.Anchor+" and may stand for others")
	case yamlfile.IsEmpty(n) && n.Value == "":
		s.fill(key, w, inFlow)
	case n.Kind == yaml.MappingNode && w.inner != nil:
		s.changeMap(n, w)
	case n.Kind == yaml.SequenceNode && w.isList():
		s.changeList(n, w)
	case n.Kind == yaml.AliasNode && (w.isList() || slices.ContainsFunc(w.keys, s.inherits(n.Alias, w))):
		s.refuse(n, "is an alias")
	case n.Kind == yaml.AliasNode && w.inner != nil:
		s.put(s.start(n), s.end(n), "{<<: *"+n.Value+", "+w.flowMembers(w.keys)+"}")
	case key == nil || n.Kind == yaml.MappingNode || n.Kind == yaml.SequenceNode:
		s.refuse(n, "is not the kind of value that belongs here")
	case w.isList():
		kept := without(wordsOf(n), append(w.Remove, "none")...)
		s.put(s.start(n), s.end(n), flowList(append(kept, without(w.Add, kept...)...)))
	case w.inner != nil || n.Kind == yaml.AliasNode || n.Value != w.Set:
		s.put(s.start(n), s.end(n), w.flow())
	}
}

// inherits tells whether a new key would hide a whole map or list that comes through an alias.
func (s *splicer) inherits(from *yaml.Node, w *wish) func(key string) bool {
	return func(key string) bool {
		switch from.Kind {
		case yaml.AliasNode:
			return s.inherits(from.Alias, w)(key)
		case yaml.SequenceNode:
			return slices.ContainsFunc(from.Content, func(n *yaml.Node) bool { return s.inherits(n, w)(key) })
		}
		_, merge := s.member(from, "<<")
		_, hidden := s.member(from, key)
		return hidden != nil && (w.inner[key].inner != nil || w.inner[key].isList()) || merge != nil && s.inherits(merge, w)(key)
	}
}

// fill gives a value to a key that has none.
func (s *splicer) fill(key *yaml.Node, w *wish, inFlow bool) {
	at := s.end(key)
	colon := len(colonAfter.Find(s.file.data[at:]))
	if key.Column == 1 && !inFlow && w.inner != nil {
		s.put(s.lineEnd(key.Line), s.lineEnd(key.Line), w.block(w.keys, 2, false))
	} else {
		s.put(at, at+colon, ": "+w.flow())
	}
}

func (s *splicer) changeMap(n *yaml.Node, w *wish) {
	flow := n.Style&yaml.FlowStyle != 0
	var added []string
	for _, name := range w.keys {
		if key, inner := s.member(n, name); key != nil && w.inner[name].Drop {
			if s.drop(n, key, w); w.inner[name].Set != "" {
				added = append(added, name)
			}
		} else if key != nil {
			s.change(key, inner, w.inner[name], flow)
		} else if added = append(added, name); s.inherits(n, w)(name) {
			s.refuse(n, "gets "+name+" through an alias")
		}
	}
	switch at := s.start(n) + 1; {
	case added == nil:
	case flow && len(n.Content) == 0:
		s.put(at, at, w.flowMembers(added))
	case flow:
		s.put(at, at, w.flowMembers(added)+", ")
	default:
		last := n.Content[len(n.Content)-2]
		at = s.blockEnd(last.Line, last.Column-1)
		s.put(at, at, w.block(added, last.Column-1, n == s.file.root))
	}
}

// drop takes a key out of a map, of which w is the wish.
func (s *splicer) drop(n, key *yaml.Node, w *wish) {
	if n.Style&yaml.FlowStyle == 0 {
		s.put(s.lineEnd(max(1, key.Line-1)), s.blockEnd(key.Line, key.Column-1), "")
		return
	}
	at, isLast := slices.Index(n.Content, key), true
	for i := at + 2; i < len(n.Content); i += 2 {
		isLast = isLast && w.inner[n.Content[i].Value] != nil && w.inner[n.Content[i].Value].Drop
	}
	if end := s.flowEnd(n.Content[at+1]); isLast && at > 0 && n.Content[at-2].Line == key.Line {
		s.put(s.flowEnd(n.Content[at-1]), end, "")
	} else {
		s.put(s.start(key), s.pastComma(end), "")
	}
}

// flowEnd returns where a value inside brackets ends.
func (s *splicer) flowEnd(n *yaml.Node) int {
	if n.Kind != yaml.MappingNode && n.Kind != yaml.SequenceNode {
		return s.end(n)
	}
	at := s.start(n) + 1
	if len(n.Content) > 0 {
		at = s.flowEnd(n.Content[len(n.Content)-1])
	}
	return at + len(closing.Find(s.file.data[at:]))
}

// pastComma skips the comma that follows a place, if one does. A comment stays, with its space.
func (s *splicer) pastComma(at int) int {
	if found := commaAfter.FindSubmatch(s.file.data[at:]); found != nil {
		if at += len(found[0]); bytes.HasSuffix(found[1], []byte("#")) {
			at -= len(found[1])
		}
	}
	return at
}

// blockEnd returns the end of the last line that belongs to a key.
func (s *splicer) blockEnd(line, indent int) int {
	for next := line + 1; next < len(s.starts); next++ {
		text := s.line(next)
		rest := strings.TrimLeft(text, " ")
		switch depth := len(text) - len(rest); {
		case strings.TrimSpace(rest) == "", depth <= indent && rest[0] == '#':
		case depth > indent, rest[0] == '}', rest[0] == ']', depth == indent && strings.HasPrefix(rest, "- "):
			line = next
		default:
			return s.lineEnd(line)
		}
	}
	return s.lineEnd(line)
}

func (s *splicer) changeList(n *yaml.Node, w *wish) {
	added := without(w.Add, wordsOf(n)...)
	lastKept := -1
	gone := make([]bool, len(n.Content))
	for i, item := range n.Content {
		if s.end(item); item.Kind == yaml.AliasNode { // end refuses what spans lines
			s.refuse(item, "is an alias")
		}
		words := wordsOf(item)
		kept := without(words, w.Remove...)
		if gone[i] = len(kept) == 0 && len(words) > 0; !gone[i] {
			lastKept = i
		}
		if !gone[i] && len(kept) < len(words) {
			s.put(s.start(item), s.end(item), quote(strings.Join(kept, " ")))
		}
	}
	if n.Style&yaml.FlowStyle == 0 {
		for i, item := range n.Content {
			if !strings.HasPrefix(strings.TrimSpace(s.line(item.Line)), "- ") {
				s.refuse(item, "is not on the line of its dash")
			} else if gone[i] {
				s.put(s.lineEnd(item.Line-1), s.lineEnd(item.Line), "")
			}
		}
		at := s.lineEnd(n.Content[len(n.Content)-1].Line)
		for _, item := range added {
			s.put(at, at, "\n"+strings.Repeat(" ", n.Column-1)+"- "+quote(item))
		}
		return
	}
	if at := s.start(n) + 1; lastKept < 0 {
		s.put(at, at, joinQuoted(added))
	} else if len(added) > 0 {
		at = s.end(n.Content[lastKept])
		s.put(at, at, ", "+joinQuoted(added))
	}
	for i, item := range n.Content {
		switch {
		case !gone[i]:
		case i > lastKept && lastKept >= 0 && n.Content[lastKept].Line == item.Line:
			s.put(s.end(n.Content[i-1]), s.end(item), "")
		default:
			s.put(s.start(item), s.pastComma(s.end(item)), "")
		}
	}
}
