package preview

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"strings"
	"unicode/utf8"

	"github.com/huddle-hpc/huddle/internal/bundle"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/textdiff"
)

const (
	// A diff shows at most maxLines, of maxWidth bytes each, and all of them together maxAllLines.
	maxLines, maxAllLines, maxWidth = 60, 1000, 300
	// A file is compared line by line up to maxCompared bytes, and all together up to maxAllCompared.
	maxCompared, maxAllCompared = 1 << 20, 32 << 20
	tooMuch                     = "content not shown, since too much changes"
	// nodeMark and addressMark stand for each node's own in a diff that is told once for several.
	nodeMark, addressMark = "{{.Node}}", "{{.Address}}"
)

// A File is one that changes.
type File struct {
	Scope
	Path string `json:"path"`
	// Change is "added", "removed" or "changed".
	Change string `json:"change"`
	// Notes tell what the diff does not, such as a new mode.
	Notes []string `json:"notes,omitempty"`
	// Diff is the hunks of a unified diff.
	Diff string `json:"diff,omitempty"`
	// Then is what a running node runs.
	Then string `json:"then,omitempty"`
}

type fileChanges struct {
	before, after bundle.Lister
	ways          map[[2]identity]*fileWay
	order         []*fileWay
	compared      int
	latest        map[string]comparison // by path
}

type comparison struct {
	starts [2]*byte
	size   int
	equal  bool
}

// A fileWay is for nodes whose files are the same byte for byte.
type fileWay struct {
	way[File]
	// marked is the diff with marks for the first node's name and address, and likeness
	// is equal where all that is told is then, cut short or not.
	marked   string
	hasMarks bool
	likeness [sha256.Size]byte
}

func (c *fileChanges) compare(n *config.Node, had, given bundle.Bundle) (needs need) {
	for len(had)+len(given) > 0 {
		var old, next bundle.File
		if len(given) == 0 || len(had) > 0 && had[0].Path <= given[0].Path {
			old, had = had[0], had[1:]
		}
		if len(given) > 0 && (old.Path == "" || old.Path == given[0].Path) {
			next, given = given[0], given[1:]
		}
		if !c.isSame(old, next) || old.Then != next.Then || old.Secret != next.Secret {
			needs = max(needs, needFor(c.add(n, old, next).reboot))
		}
	}
	return needs
}

// isSame says whether a node that has the one has the other.
func (c *fileChanges) isSame(a, b bundle.File) bool {
	return a.Path == b.Path && a.Link == b.Link && a.Mode == b.Mode && a.Owner == b.Owner && a.Group == b.Group && c.sameData(a, b)
}

// sameData reads what nodes share only once, since files such as /etc/hosts grow with their number.
func (c *fileChanges) sameData(a, b bundle.File) bool {
	const small = 1024
	if len(a.Data) != len(b.Data) || len(a.Data) < small {
		return bytes.Equal(a.Data, b.Data)
	}
	pair := [2]*byte{&a.Data[0], &b.Data[0]}
	if c.latest == nil {
		c.latest = map[string]comparison{}
	}
	if last := c.latest[a.Path]; last.starts != pair || last.size != len(a.Data) {
		c.latest[a.Path] = comparison{pair, len(a.Data), bytes.Equal(a.Data, b.Data)}
	}
	return c.latest[a.Path].equal
}

// An identity is all of a file, with a hash for its content.
type identity struct {
	path, hash, link, owner, group, then, gone string
	mode                                       fs.FileMode
	secret, reboot                             bool
}

func identify(l *bundle.Lister, f bundle.File) identity {
	return identity{f.Path, l.List(bundle.Bundle{f})[0].Hash, f.Link, f.Owner, f.Group, f.Then, f.Gone, f.Mode, f.Secret, f.Reboot}
}

func (c *fileChanges) add(n *config.Node, old, next bundle.File) *fileWay {
	key := [2]identity{identify(&c.before, old), identify(&c.after, next)}
	w := c.ways[key]
	if w == nil {
		if w = c.describe(n, old, next); c.ways == nil {
			c.ways = map[[2]identity]*fileWay{}
		}
		c.ways[key], c.order = w, append(c.order, w)
	}
	w.nodes = append(w.nodes, n.Name)
	return w
}

func (c *fileChanges) describe(n *config.Node, old, next bundle.File) *fileWay {
	f, reboot := File{Path: cmp.Or(old.Path, next.Path), Change: "changed", Then: next.Then}, next.Reboot
	note := func(what string, before, after any) {
		if before != after {
			f.Notes = append(f.Notes, clip(fmt.Sprintf("%s: %s -> %s", what, cmp.Or(fmt.Sprint(before), "none"), cmp.Or(fmt.Sprint(after), "none"))))
		}
	}
	switch {
	case next.Path == "":
		f.Change, f.Then, reboot = "removed", old.Gone, old.Reboot
	case old.Path == "":
		f.Change = "added"
		if f.Notes = []string{"link to " + clip(next.Link)}; next.Link == "" {
			f.Notes = []string{fmt.Sprintf("mode %s, owner %s", config.Octal(next.Mode), ownerOf(next))}
		}
	default:
		note("link", old.Link, next.Link)
		note("mode", config.Octal(old.Mode), config.Octal(next.Mode))
		note("owner", ownerOf(old), ownerOf(next))
		note("secret", old.Secret, next.Secret)
		note("then", old.Then, next.Then)
		if c.isSame(old, next) {
			f.Then, reboot = "", false
		}
	}
	diff, size := "", max(len(old.Data), len(next.Data))
	switch {
	case bytes.Equal(old.Data, next.Data):
	case old.Secret || next.Secret:
		f.Notes = append(f.Notes, "secret content, not shown")
	case size > maxCompared || !isText(old.Data) || !isText(next.Data):
		f.Notes = append(f.Notes, fmt.Sprintf("large or binary content, not shown: %d -> %d bytes", len(old.Data), len(next.Data)))
	case c.compared > maxAllCompared:
		f.Notes = append(f.Notes, tooMuch)
	default:
		c.compared += size
		_, diff, _ = strings.Cut(textdiff.Unified("", "", string(old.Data), string(next.Data)), "\n@@")
		diff = "@@" + diff
	}
	marked := diff
	if !strings.Contains(diff, nodeMark) && !strings.Contains(diff, addressMark) { // so the marks can be read only one way
		marked = mark(diff, n)
	}
	f.Then = clip(f.Then)
	likeness := sha256.Sum256(fmt.Appendf(nil, "%#v %t %t %s", f, reboot, marked == diff, marked))
	f.Diff = shorten(diff)
	return &fileWay{way[File]{change: f, reboot: reboot}, shorten(marked), marked != diff, likeness}
}

// mark replaces a node's name and address where they are not part of a longer one.
func mark(text string, n *config.Node) string {
	isPart := func(at int) bool {
		return at >= 0 && at < len(text) && (text[at]|0x20 >= 'a' && text[at]|0x20 <= 'z' || text[at] >= '0' && text[at] <= '9')
	}
	var out strings.Builder
	marks := [][2]string{{n.Name, nodeMark}, {n.Address.String(), addressMark}}
next:
	for at := 0; at < len(text); {
		for _, m := range marks {
			if strings.HasPrefix(text[at:], m[0]) && !isPart(at-1) && !isPart(at+len(m[0])) {
				out.WriteString(m[1])
				at += len(m[0])
				continue next
			}
		}
		out.WriteByte(text[at])
		at++
	}
	return out.String()
}

func (c *fileChanges) list() []File {
	byPath, alike := map[string][]*way[File]{}, map[[sha256.Size]byte]*fileWay{}
	for _, w := range c.order {
		if len(w.nodes) == 1 || !w.hasMarks { // marks speak of the first node alone
			if first := alike[w.likeness]; first != nil {
				first.nodes, first.change.Diff = append(first.nodes, w.nodes...), first.marked
				continue
			}
			alike[w.likeness] = w
		}
		byPath[w.change.Path] = append(byPath[w.change.Path], &w.way)
	}
	files := tell(byPath, func(f *File) *Scope { return &f.Scope }, func(path string) File { return File{Path: path, Change: "changed"} })
	room := maxAllLines
	for i, f := range files {
		if room -= strings.Count(f.Diff, "\n"); room < 0 && f.Diff != "" {
			files[i].Diff, files[i].Notes = "", append(files[i].Notes, tooMuch)
		}
	}
	return files
}

func shorten(diff string) string {
	most := maxLines
	var out strings.Builder
	for line := range strings.Lines(diff) {
		if most--; most >= 0 {
			out.WriteString(clip(strings.TrimSuffix(line, "\n")) + "\n")
		}
	}
	if most < 0 {
		fmt.Fprint(&out, "... ", -most, " more lines\n")
	}
	return out.String()
}

func clip(text string) string {
	if len(text) > maxWidth {
		return strings.ToValidUTF8(text[:maxWidth], "") + "..."
	}
	return text
}

func isText(data []byte) bool { return utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 }

func ownerOf(f bundle.File) string { return cmp.Or(f.Owner, "root") + ":" + cmp.Or(f.Group, "root") }
