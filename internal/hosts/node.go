package hosts

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/huddle-hpc/huddle/internal/hosts/roster"
)

// Node is one machine to reach.
type Node struct {
	Name  string // its label: Host, or host:port if the host has several ports
	Host  string
	User  string // "" if none was given
	Port  int    // 0 if none was given
	Turns []Turn // at least one
	// Stands is how the standing tree reaches it, if the selection named the group "up".
	Stands *roster.Plan
}

// checkNode reports whether the host and user of n are safe to put in a shell
// line or a file name.
func checkNode(n Node) error {
	if n.Host == "" || n.Host == "." || n.Host == ".." {
		return fmt.Errorf("%q is not a host name", n.Host)
	}
	if err := checkWord("host", n.Host, "._-:%+"); err != nil {
		return err
	}
	return CheckUser(n.User)
}

// CheckUser is the part of checkNode that concerns the user.
func CheckUser(user string) error { return checkWord("user", user, "._-:%+@") }

// checkWord accepts letters, digits and the given punctuation, in a word that
// no program could take for an option.
func checkWord(kind, word, punctuation string) error {
	if strings.HasPrefix(word, "-") {
		return fmt.Errorf("%s %.80q cannot begin with -", kind, word)
	}
	for _, r := range word {
		if !isAlphanumeric(r) && !strings.ContainsRune(punctuation, r) {
			return fmt.Errorf("%s %.80q holds %q; only letters, digits and %s are allowed", kind, word, r, punctuation)
		}
	}
	return nil
}

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// nodeOf reads host, host:port, an IPv6 address or [address]:port.
func nodeOf(name, user string) (Node, error) {
	n := Node{Host: name, User: user}
	if host, port, ok := cutPort(name); ok {
		var err error
		n.Host = strings.TrimSuffix(strings.TrimPrefix(host, "["), "]")
		if n.Port, err = parsePort(port); err != nil {
			return n, fmt.Errorf("%.80q: %w", name, err)
		}
	}
	if strings.Contains(n.Host, ":") {
		if _, err := netip.ParseAddr(n.Host); err != nil {
			return n, fmt.Errorf("%.80q is neither host:port nor an IPv6 address", name)
		}
	}
	return n, checkNode(n)
}

// cutPort cuts at the colon of host:N or [address]:N, but not at one inside an
// IPv6 address.
func cutPort(name string) (host, port string, ok bool) {
	i := strings.LastIndexByte(name, ':')
	if i < 0 || strings.Contains(name[:i], ":") && (name[0] != '[' || name[i-1] != ']') {
		return name, "", false
	}
	return name[:i], name[i+1:], true
}

func parsePort(text string) (int, error) { return parseCount("the port", text, 65535) }

// parseCount refuses signs and padding, so that a port has just one spelling.
func parseCount(what, text string, limit int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > limit || strconv.Itoa(n) != text {
		return 0, fmt.Errorf("%s must be a number from 1 to %d, not %.40q", what, limit, text)
	}
	return n, nil
}
