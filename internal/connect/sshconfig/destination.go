package sshconfig

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"strings"
	"unicode"
)

// A Destination is a host as given to ssh.
type Destination struct {
	Host string
	User string // as ssh -l
	Port int    // as ssh -p
}

// validate refuses what ssh refuses: names that a ProxyCommand's shell would run.
func (d Destination) validate() error {
	unsafe := func(name, special string) bool {
		return strings.HasPrefix(name, "-") || strings.ContainsAny(name, special) || strings.ContainsFunc(name, unicode.IsControl)
	}
	if d.Host == "" || unsafe(d.Host, "'`\"$\\;&<>|(){}, ") {
		return fmt.Errorf("%q is not a valid host name", d.Host)
	}
	if unsafe(d.User, "'`\";&<>|(){}") || strings.Contains(d.User, " -") || strings.HasSuffix(d.User, `\`) {
		return fmt.Errorf("%q is not a valid user name", d.User)
	}
	return nil
}

// jumpList checks the hops of a ProxyJump and gives them as written.
func jumpList(l line) ([]string, error) {
	if len(l.words) > 1 {
		return nil, fmt.Errorf("%q has a space; put only commas between jump hosts", l.text)
	}
	hops := strings.Split(l.words[0], ",")
	for _, hop := range hops {
		if _, err := parseHop(hop); err != nil {
			return nil, err
		}
	}
	return hops, nil
}

// parseHop reads [ssh://][user@]host[:port].
func parseHop(hop string) (d Destination, err error) {
	rest, isURL := strings.CutPrefix(hop, "ssh://")
	if i := strings.LastIndex(rest, "@"); i >= 0 {
		d.User, rest = rest[:i], rest[i+1:]
	}
	if isURL {
		rest = strings.TrimSuffix(rest, "/")
		if d.User, err = url.PathUnescape(d.User); err != nil {
			return d, err
		}
	}
	d.Host = strings.Trim(rest, "[]")
	if host, port, splitErr := net.SplitHostPort(rest); splitErr == nil {
		d.Host = host
		if d.Port, err = parsePort(port); err != nil {
			return d, err
		}
	}
	return d, d.validate()
}

func parsePort(word string) (int, error) {
	n, err := net.DefaultResolver.LookupPort(context.Background(), "tcp", word)
	if err != nil || n == 0 {
		return 0, fmt.Errorf("%q is not a port from 1 to 65535", word)
	}
	return n, nil
}
