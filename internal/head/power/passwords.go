package power

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/huddle-hpc/huddle/nodeset"
)

const maxPasswordFile = 16 << 20

// passwords are those of one file. Lines for one node are kept apart, since each node may have its own.
type passwords struct {
	byName map[string]password
	shared []password
}

// A password is for some nodes, or for all if nodes is nil.
type password struct {
	line  int
	nodes *nodeset.Set
	text  string
}

// of takes the first line that fits.
func (all *passwords) of(node string) (_ string, found bool) {
	own, found := all.byName[node]
	for _, p := range all.shared {
		if found && own.line < p.line {
			break
		} else if p.nodes == nil || p.nodes.Contains(node) {
			return p.text, true
		}
	}
	return own.text, found
}

// parsePasswords takes one line that is a password, or several of a node set and its
// password. No error quotes the content.
func parsePasswords(path, content string) (*passwords, error) {
	var lines []password
	for i, text := range strings.Split(strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n").Replace(content), "\n") {
		if text = strings.Trim(text, " \t"); text != "" {
			lines = append(lines, password{line: i + 1, text: text})
		}
	}
	switch {
	case strings.ContainsRune(content, 0) || !utf8.ValidString(content):
		return nil, fmt.Errorf("%s is not UTF-8 text", path)
	case len(lines) == 0:
		return nil, fmt.Errorf("%s holds no password", path)
	case len(lines) == 1:
		return &passwords{shared: lines}, nil
	}
	all := &passwords{byName: map[string]password{}}
	for _, p := range lines {
		if strings.HasPrefix(p.text, "#") {
			continue
		}
		gap := max(0, strings.IndexAny(p.text, " \t"))
		nodes, err := nodeset.Parse(p.text[:gap])
		if gap == 0 || err != nil {
			return nil, fmt.Errorf("%s:%d: in a file of several lines, each is a node set, a space and a password", path, p.line)
		}
		if p.text = strings.TrimLeft(p.text[gap:], " \t"); nodes.Len() != 1 {
			p.nodes = &nodes
			all.shared = append(all.shared, p)
		} else if name := nodes.String(); all.byName[name].line == 0 {
			all.byName[name] = p
		}
	}
	return all, nil
}

func readPrivate(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("the controllers' password: %w", err)
	}
	defer file.Close()
	switch info, err := file.Stat(); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular() || info.Size() > maxPasswordFile:
		return nil, errors.New(path + " is not a file of passwords")
	case info.Mode()&0o077 != 0:
		return nil, fmt.Errorf("%[1]s holds passwords, but is open to other users: chmod 600 %[1]s", path)
	}
	return io.ReadAll(file)
}
