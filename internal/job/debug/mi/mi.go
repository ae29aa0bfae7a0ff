// Package mi reads and writes the lines of gdb's machine interface.
//
// Any line can be parsed, in time and memory that are linear in its length. What is not
// a record, such as the output of a shell command, comes back as text.
package mi

import (
	"fmt"
	"strconv"
	"strings"
)

// maxDepth bounds the nesting of values. gdb's own stays under ten.
const maxDepth = 32

// A Kind is the character that marks a record.
type Kind byte

// The kinds of record.
const (
	Other   Kind = 0
	Result  Kind = '^'
	Exec    Kind = '*'
	Notice  Kind = '='
	Console Kind = '~'
	Target  Kind = '@'
	Log     Kind = '&'
)

// A Record is one line.
type Record struct {
	Kind  Kind
	Token string
	Class string // such as "done" or "stopped"
	// Value holds the fields of a record with a class, and the text of any other.
	Value
	// Broken says that only the beginning could be read.
	Broken bool
}

// A Value is text, or a tuple or list of items. Asking for what is not there gives zero values.
type Value struct {
	Name  string
	Text  string
	Items []Value
}

// Get returns the first item of a name.
func (v Value) Get(name string) Value {
	for _, item := range v.Items {
		if item.Name == name {
			return item
		}
	}
	return Value{}
}

// String returns the text of an item.
func (v Value) String(name string) string { return v.Get(name).Text }

// Int returns the number in an item.
func (v Value) Int(name string) int {
	number, err := strconv.Atoi(v.String(name))
	if err != nil {
		return 0
	}
	return number
}

// Parse reads a line, which has no newline.
func Parse(line string) Record {
	rest := strings.TrimLeft(line, "0123456789")
	r := Record{Token: line[:len(line)-len(rest)]}
	if len(rest) > 1 {
		r.Kind, rest = Kind(rest[0]), rest[1:]
	}
	p := parser{rest: rest}
	switch r.Kind {
	case Console, Target, Log:
		if r.Token == "" && p.take('"') {
			r.Text = p.text()
			r.Broken = p.broken || p.rest != ""
			return r
		}
	case Result, Exec, Notice:
		if r.Class = p.name(); r.Class != "" && (p.rest == "" || p.take(',')) {
			if p.rest != "" {
				r.Items = p.items(0)
			}
			r.Broken = p.broken || p.rest != ""
			return r
		}
	}
	if strings.TrimSpace(line) == "(gdb)" {
		return Record{}
	}
	return Record{Value: Value{Text: line + "\n"}}
}

type parser struct {
	rest   string
	broken bool
}

func (p *parser) take(b byte) bool {
	if p.rest == "" || p.rest[0] != b {
		return false
	}
	p.rest = p.rest[1:]
	return true
}

func (p *parser) name() string {
	rest := strings.TrimLeftFunc(p.rest, func(r rune) bool {
		return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '-' || r == '_'
	})
	name := p.rest[:len(p.rest)-len(rest)]
	p.rest = rest
	return name
}

// items takes values with names and without, since older gdbs mix them.
func (p *parser) items(depth int) (items []Value) {
	for more := true; more; more = !p.broken && p.take(',') {
		item := Value{Name: p.name()}
		switch {
		case item.Name != "" && !p.take('='), depth > maxDepth:
			p.broken = true
		case p.take('"'):
			item.Text = p.text()
		case p.take('{'):
			item.Items = p.within('}', depth)
		case p.take('['):
			item.Items = p.within(']', depth)
		default:
			p.broken = true
		}
		items = append(items, item)
	}
	return items
}

func (p *parser) within(end byte, depth int) []Value {
	if p.take(end) {
		return nil
	}
	items := p.items(depth + 1)
	p.broken = p.broken || !p.take(end)
	return items
}

// text reads a C string whose opening quote has been taken.
func (p *parser) text() string {
	var text []byte
	for p.rest != "" {
		b := p.next()
		switch {
		case b == '"':
			return string(text)
		case b == '\\' && p.rest != "":
			b = p.escaped()
		}
		text = append(text, b)
	}
	p.broken = true
	return string(text)
}

func (p *parser) next() (b byte) {
	b, p.rest = p.rest[0], p.rest[1:]
	return b
}

func (p *parser) escaped() byte {
	if code, err := strconv.ParseUint(p.rest[:min(3, len(p.rest))], 8, 8); err == nil && len(p.rest) >= 3 {
		p.rest = p.rest[3:]
		return byte(code)
	}
	b := p.next()
	if i := strings.IndexByte("abefnrtv", b); i >= 0 {
		return "\a\b\x1b\f\n\r\t\v"[i]
	}
	return b
}

// Quote makes any text one argument of a command.
func Quote(text string) string {
	quoted := []byte{'"'}
	for _, b := range []byte(text) {
		switch {
		case b == '"', b == '\\':
			quoted = append(quoted, '\\', b)
		case b < ' ':
			quoted = fmt.Appendf(quoted, `\%03o`, b)
		default:
			quoted = append(quoted, b)
		}
	}
	return string(append(quoted, '"'))
}
