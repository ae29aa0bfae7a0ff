package sshconfig

import (
	"cmp"
	"crypto/sha1"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// tokens give the text that %x stands for.
type tokens func(letter byte) (text string, known bool)

// expand replaces % tokens and, if env is not nil, ${NAME}.
func expand(text string, lookup tokens, env func(string) (string, bool)) (string, error) {
	if !strings.ContainsAny(text, "%$") {
		return text, nil
	}
	var out strings.Builder
	for text != "" {
		value, length := text[:1], 1
		var known bool
		switch {
		case text == "%":
			return "", errors.New("a lone % must be written %%")
		case strings.HasPrefix(text, "%%"):
			length = 2
		case text[0] == '%':
			if value, known = lookup(text[1]); !known {
				return "", fmt.Errorf("unknown token %q", text[:2])
			}
			length = 2
		case env != nil && strings.HasPrefix(text, "${"):
			name, _, closed := strings.Cut(text[2:], "}")
			if value, known = env(name); !known || !closed {
				return "", fmt.Errorf("${%s} is not set", name)
			}
			length = len(name) + len("${}")
		}
		out.WriteString(value)
		text = text[length:]
	}
	return out.String(), nil
}

func expandPath(path string, a account, lookup tokens) (string, error) {
	path, err := a.expandTilde(path)
	if err != nil {
		return "", err
	}
	return expand(path, lookup, a.origin.LookupEnv)
}

// token knows the tokens that are the same for every host.
func (a account) token(letter byte) (string, bool) {
	switch letter {
	case 'd':
		return a.home, true
	case 'i':
		return a.uid, true
	case 'u':
		return a.name, true
	case 'l':
		return a.machine, true
	case 'L':
		short, _, _ := strings.Cut(a.machine, ".")
		return short, true
	}
	return "", false
}

func (r *resolution) token(letter byte) (string, bool) {
	switch letter {
	case 'h':
		return r.hostName, true
	case 'n':
		return r.Host, true
	case 'p':
		return strconv.Itoa(r.port()), true
	case 'r':
		return r.user(), true
	case 'k':
		return cmp.Or(r.word("hostkeyalias"), r.Host), true
	case 'j':
		return r.jumpName(), true
	case 'C':
		sum := sha1.Sum(fmt.Appendf(nil, "%s%s%d%s%s", r.account.machine, r.hostName, r.port(), r.user(), r.jumpName()))
		return fmt.Sprintf("%x", sum), true
	}
	return r.account.token(letter)
}

// Anchor rewrites a setting that names files so that it means the same from any folder.
func Anchor(setting, dir string) string {
	l, err := parseLine(setting, "")
	naming := []string{"identityfile", "certificatefile", "identityagent", "userknownhostsfile", "globalknownhostsfile"}
	if err != nil || !slices.Contains(naming, strings.ToLower(l.keyword)) {
		return setting
	}
	setting = l.keyword
	for _, path := range l.words {
		if path != "" && !strings.ContainsAny(path[:1], "/~$") && !strings.HasPrefix(path, "%d") && !strings.EqualFold(path, "none") && path != "SSH_AUTH_SOCK" {
			path = strings.ReplaceAll(dir, "%", "%%") + "/" + path
		}
		setting += ` "` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(path) + `"`
	}
	return setting
}
