package config

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/huddle-hpc/huddle/internal/yamlfile"
)

// HasSecretVars says that vars may be the stuff of secrets. A template can read any node's.
func (c *Cluster) HasSecretVars() bool {
	return slices.ContainsFunc(c.Nodes, func(n *Node) bool {
		return slices.ContainsFunc(n.Files, func(f File) bool { return f.Secret && f.Template && bytes.Contains(f.Data, []byte("Vars")) })
	})
}

// A Veil hides the secrets in YAML files: webhooks, the content of secret files, and the vars that
// those may be made of. Each line of one becomes a mark such as (hidden-1), so lines keep their
// numbers. The same texts, hidden in the same order, get the same marks.
type Veil struct {
	vars           bool
	paths          map[string]bool
	marks, secrets map[string]string
}

var (
	veilMark   = regexp.MustCompile(`\(hidden-\d+\)`)
	secretKey  = regexp.MustCompile(`(?m)^[^#\n]*\b(secret|webhook)["']? *:`)
	properties = regexp.MustCompile(`^(?:[&!]\S*\s+)*`)
	comment    = regexp.MustCompile(`#[^\r\n]*`)
	webhookIn  = regexp.MustCompile(`\bwebhook: *["']?(\w+://[^\s"'}]+)`)
	lineText   = regexp.MustCompile(`\S(?:[^\r\n]*\S)?`)
)

// NewVeil takes what is secret in any of some sources to be so in all.
func NewVeil(sources ...Source) *Veil {
	v := &Veil{paths: map[string]bool{}, marks: map[string]string{}, secrets: map[string]string{}}
	for _, s := range sources {
		l := newLoader(s)
		_ = l.documents() // Hide refuses those that cannot be read
		hasTemplate := false
		for _, f := range l.files {
			eachMember(f.root, "", map[visit]bool{}, func(parent, key string, value *yaml.Node) {
				if key == "secret" && !strings.EqualFold(value.Value, "false") {
					v.paths[parent] = true
				}
				hasTemplate = hasTemplate || key == "template"
			})
		}
		if !hasTemplate {
			continue
		} else if c, err := s.Load(); err == nil {
			v.vars = v.vars || c.HasSecretVars()
		} else {
			v.vars = v.vars || slices.ContainsFunc(l.files, func(f *file) bool { return secretKey.Match(f.data) })
		}
	}
	return v
}

type visit struct {
	*yaml.Node
	name string
}

// eachMember passes on every key with that of its map, also through aliases and merges.
func eachMember(n *yaml.Node, name string, seen map[visit]bool, take func(parent, key string, value *yaml.Node)) {
	if n == nil || seen[visit{n, name}] {
		return
	} else if n.Anchor != "" { // no other is reached twice
		seen[visit{n, name}] = true
	}
	eachMember(n.Alias, name, seen, take)
	for i, inner := range n.Content {
		if n.Kind != yaml.MappingNode || i%2 == 1 && n.Content[i-1].Value == "<<" {
			eachMember(inner, name, seen, take)
		} else if i%2 == 1 {
			key := n.Content[i-1].Value
			if inner.Alias != nil {
				inner = inner.Alias
			}
			take(name, key, inner)
			eachMember(inner, key, seen, take)
		}
	}
}

// Hide returns a file's text without its secrets. It fails for one that may have some and is not YAML.
func (v *Veil) Hide(data []byte) (string, error) {
	root, err := decode(data)
	if err != nil && (v.vars || secretKey.Match(data) || bytes.Contains(data, []byte("content")) && len(v.paths) > 0) {
		line, _ := yamlfile.Explain(data, err)
		return "", fmt.Errorf("line %d is not YAML, so the file's secrets cannot be hidden: mend that line on the head", line)
	}
	s := &splicer{file: &file{data: data}, starts: append(yamlfile.LineStarts(data), len(data))}
	eachMember(root, "", map[visit]bool{}, func(parent, key string, n *yaml.Node) {
		isSecret := key == "webhook" && n.Value != "none" || key == "content" && v.paths[parent] || parent == "vars" && v.vars
		if isSecret && n.Kind == yaml.ScalarNode && n.Value != "" {
			s.cuts = append(s.cuts, s.extent(n))
		}
	})
	slices.SortFunc(s.cuts, func(a, b cut) int { return a.from - b.from })
	used := map[string]bool{}
	for _, mark := range veilMark.FindAll(data, -1) {
		used[string(mark)] = true
	}
	var out strings.Builder
	at := 0
	for _, c := range slices.Compact(s.cuts) {
		out.Write(data[at:c.from])
		out.WriteString(lineText.ReplaceAllStringFunc(string(data[c.from:c.to]), func(secret string) string { return v.mark(secret, used) }))
		at = c.to
	}
	return v.hideComments(out.String()+string(data[at:]), used), nil
}

// hideComments is for secrets that were commented out. Short ones cannot be told from other words.
func (v *Veil) hideComments(text string, used map[string]bool) string {
	const shortest = 8
	for _, text := range comment.FindAllString(text, -1) {
		if found := webhookIn.FindStringSubmatch(text); found != nil {
			v.mark(found[1], used)
		}
	}
	var pairs []string
	for _, secret := range slices.Backward(names(v.marks)) { // each before its own beginnings
		if len(secret) >= shortest {
			pairs = append(pairs, secret, v.marks[secret])
		}
	}
	return comment.ReplaceAllStringFunc(text, strings.NewReplacer(pairs...).Replace)
}

// extent returns where a scalar's text stands, in whichever style.
func (s *splicer) extent(n *yaml.Node) cut {
	data, from := s.file.data, s.start(n)
	from += len(properties.Find(data[from:]))
	if n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
		return cut{from: from, to: from + len(quoted.Find(data[from:]))}
	} else if n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		from += max(0, bytes.IndexAny(data[from:], "\r\n"))
	}
	to := from
	for word := range strings.FieldsSeq(n.Value) {
		if at := bytes.Index(data[to:], []byte(word)); at >= 0 {
			to += at + len(word)
		}
	}
	return cut{from: from, to: to}
}

// mark passes over those that the text has by itself.
func (v *Veil) mark(secret string, used map[string]bool) string {
	for number := len(v.secrets) + 1; v.marks[secret] == ""; number++ {
		if mark := fmt.Sprintf("(hidden-%d)", number); v.secrets[mark] == "" && !used[mark] {
			v.marks[secret], v.secrets[mark] = mark, secret
		}
	}
	return v.marks[secret]
}

// Restore puts the secrets back into an edited copy of what Hide made of original.
func (v *Veil) Restore(text string, original []byte) (_ []byte, err error) {
	text = veilMark.ReplaceAllStringFunc(text, func(mark string) string {
		if secret, known := v.secrets[mark]; known {
			return secret
		} else if !bytes.Contains(original, []byte(mark)) {
			err = fmt.Errorf("%s stands for no secret of this file", mark)
		}
		return mark
	})
	return []byte(text), err
}
