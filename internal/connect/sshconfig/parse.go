package sshconfig

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/connect/wildcard"
)

// maxDepth bounds nested Includes, as in ssh, and chains of jump hosts.
const maxDepth = 16

type parser struct {
	config        *Config
	ignoreUnknown []string
	knownToSSH    map[string]bool
}

// A source says how a file came to be read.
type source struct {
	dir     string // where relative Includes are
	private bool   // nobody else may be able to write the file
	within  *block
	depth   int
}

// A line is a keyword with its arguments, both as written and as words.
type line struct {
	keyword, text string
	words         []string
	place         string
}

func parseLine(text, place string) (l line, err error) {
	l.place = place
	if l.keyword, l.text = cutKeyword(text); l.keyword == "" {
		return l, nil
	}
	if l.words, err = splitWords(l.text); err == nil && len(l.words) == 0 {
		err = fmt.Errorf("%.40q needs a value", l.keyword)
	}
	return l, at(place, err)
}

func (p *parser) setting(text string) error {
	l, err := parseLine(text, fmt.Sprintf("ssh option %q", text))
	if err != nil || l.keyword == "" {
		return err
	}
	if slices.Contains([]string{"host", "match", "include"}, strings.ToLower(l.keyword)) {
		return fmt.Errorf("%s: %s belongs in a file", l.place, l.keyword)
	}
	return p.directive(l, &p.config.options)
}

func (p *parser) file(path string, from source) error {
	content, err := p.read(path, from.private)
	if err != nil {
		return err
	}
	// A block joins the list with its first directive, and again after an
	// Include, so that thousands of small included files cost a host nothing.
	scope, open := from.within, (*block)(nil)
	for i, text := range strings.Split(content, "\n") {
		l, err := parseLine(text, fmt.Sprintf("%s:%d", path, i+1))
		if err != nil {
			return err
		}
		switch keyword := strings.ToLower(l.keyword); keyword {
		case "":
		case "host", "match":
			open = &block{within: from.within, place: l.place}
			err = p.condition(keyword, l.words, open)
			scope = p.config.add(open)
		case "include":
			err = p.include(l, source{dir: from.dir, private: true, within: scope, depth: from.depth + 1})
			open = nil
		default:
			if open == nil {
				open = p.config.add(&block{within: scope})
			}
			err = p.directive(l, &open.directives)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) read(path string, private bool) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	if private && !p.config.account.controls(info) {
		return "", fmt.Errorf("%s: others can change this file, so ssh refuses it; check its owner and run chmod go-w on it", path)
	}
	if private && info.IsDir() { // a glob may take in a folder
		return "", nil
	}
	content, err := io.ReadAll(file)
	return string(content), err
}

func (p *parser) condition(keyword string, words []string, b *block) (err error) {
	if keyword == "host" {
		b.hosts = words
		return at(b.place, noneEmpty(words))
	}
	b.criteria, err = parseCriteria(words)
	if slices.Contains(b.criteria, criterion{name: "final"}) {
		p.config.finalPass = true
	}
	return at(b.place, err)
}

func (p *parser) include(l line, from source) error {
	if from.depth > maxDepth {
		return fmt.Errorf("%s: Includes nest more than %d deep; does a file include itself?", l.place, maxDepth)
	}
	for _, pattern := range l.words {
		pattern, err := expandPath(pattern, p.config.account, p.config.account.token)
		if err != nil { // the name depends on the host, which only a new ssh allows
			p.config.add(&block{within: from.within, directives: []directive{unsupported(l)}})
			continue
		}
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(from.dir, pattern)
		}
		for _, path := range glob(pattern) {
			err := p.file(path, from)
			if unopened := (*fs.PathError)(nil); errors.As(err, &unopened) {
				if errors.Is(err, fs.ErrNotExist) { // a dangling link
					continue
				}
				return fmt.Errorf("%s: cannot read %s: %w", l.place, path, unopened.Err)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// glob follows the C library: [!x] negates, and a wildcard skips hidden names.
func glob(pattern string) []string {
	paths, _ := filepath.Glob(strings.ReplaceAll(pattern, "[!", "[^"))
	hidden := strings.Count(filepath.Clean(pattern), "/.")
	paths = slices.DeleteFunc(paths, func(path string) bool { return strings.Count(filepath.Clean(path), "/.") > hidden })
	slices.Sort(paths)
	return paths
}

// directive checks a line and appends it to list, unless it cannot matter.
func (p *parser) directive(l line, list *[]directive) error {
	keyword := strings.ToLower(l.keyword)
	if current, isAlias := aliases[keyword]; isAlias {
		keyword = current
	}
	check, known := checks[keyword]
	switch {
	case known:
		values, err := check(l)
		if err != nil {
			return fmt.Errorf("%s: %s: %w", l.place, l.keyword, err)
		}
		*list = append(*list, directive{keyword, values, l.place})
	case keyword == "ignoreunknown":
		p.ignoreUnknown = append(p.ignoreUnknown, strings.Split(strings.ToLower(l.words[0]), ",")...)
	case slices.Contains(harmless, keyword):
	case p.sshKnows(keyword):
		*list = append(*list, unsupported(l))
	case !wildcard.MatchList(p.ignoreUnknown, keyword):
		return fmt.Errorf("%s: unknown option %.40q", l.place, l.keyword)
	}
	return nil
}

func unsupported(l line) directive {
	return directive{unknownKeyword, []string{l.keyword}, l.place}
}

// sshKnows tells a misspelt keyword from one that is newer than this package.
func (p *parser) sshKnows(keyword string) bool {
	known, asked := p.knownToSSH[keyword]
	if !asked {
		out, _ := exec.Command("ssh", "-F", os.DevNull, "-G", "-o", keyword+" no", "host").CombinedOutput()
		known = len(out) > 0 && !bytes.Contains(out, []byte("Bad configuration option"))
		p.knownToSSH[keyword] = known
	}
	return known
}
