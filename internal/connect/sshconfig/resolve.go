package sshconfig

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/huddle-hpc/huddle/internal/connect/wildcard"
)

// A resolution gathers the directives that apply to one destination.
type resolution struct {
	*Config
	Destination
	hostName string // Host, until a HostName replaces it
	final    bool   // this is the second reading

	first   map[string]directive
	listed  map[string][]directive // IdentityFile and CertificateFile add up
	sendEnv []string
	err     error // the first failure to expand a value
}

// Resolve gives the settings for a destination. It runs the commands of any
// Match exec, which the context ends, and uses no network.
func (c *Config) Resolve(ctx context.Context, d Destination) (*Host, error) {
	if err := d.validate(); err != nil {
		return nil, err
	}
	return c.resolve(ctx, d, c.options, c.settings, 0)
}

func (c *Config) resolve(ctx context.Context, d Destination, options []directive, settings []string, hops int) (*Host, error) {
	r := &resolution{Config: c, Destination: d, hostName: d.Host, first: map[string]directive{}, listed: map[string][]directive{}}
	for _, option := range options {
		r.apply(option)
	}
	if err := r.read(ctx, d.Host); err != nil {
		return nil, err
	}
	if address, err := netip.ParseAddr(r.hostName); err == nil {
		r.hostName = address.String()
	} else {
		r.hostName = strings.ToLower(r.hostName)
	}
	if r.final = c.finalPass; r.final {
		if err := r.read(ctx, r.hostName); err != nil {
			return nil, err
		}
	}
	host := r.host(settings)
	if r.err == nil {
		host.Jump, r.err = r.jump(ctx, hops)
	}
	return host, r.err
}

// read goes through the files once, matching Host lines against name.
func (r *resolution) read(ctx context.Context, name string) error {
	active := map[*block]bool{nil: true}
	for _, index := range r.candidates(name) {
		b := r.blocks[index]
		if !active[b.within] {
			continue
		}
		matches, err := r.matches(ctx, b, name)
		if err != nil {
			return err
		}
		if matches {
			active[b] = true
			for _, d := range b.directives {
				r.apply(d)
			}
		}
	}
	return nil
}

func (r *resolution) apply(d directive) {
	if _, decided := r.first[d.keyword]; decided {
		return
	}
	switch d.keyword {
	case "identityfile", "certificatefile":
		if !slices.ContainsFunc(r.listed[d.keyword], func(e directive) bool { return e.values[0] == d.values[0] }) {
			r.listed[d.keyword] = append(r.listed[d.keyword], d)
		}
		return
	case "sendenv":
		for _, pattern := range d.values {
			if removed, ok := strings.CutPrefix(pattern, "-"); ok {
				r.sendEnv = slices.DeleteFunc(r.sendEnv, func(sent string) bool { return wildcard.Match(removed, sent) })
			} else {
				r.sendEnv = append(r.sendEnv, pattern)
			}
		}
		return
	case "connecttimeout":
		if d.values == nil { // "none" leaves the choice to a later line
			return
		}
	case "proxyjump": // of the two kinds of proxy, the first one given wins
		if r.word("proxycommand") != "" {
			return
		}
	case "proxycommand":
		if r.enabled("proxyjump") {
			return
		}
	case "hostname":
		if r.final {
			return
		}
		name, err := expand(d.values[0], func(letter byte) (string, bool) { return r.Host, letter == 'h' }, nil)
		r.hostName, r.err = name, cmp.Or(r.err, at(d.place, err))
	}
	r.first[d.keyword] = d
}

// jump resolves the last hop of the ProxyJump, to be reached through the others.
// As with ssh, the command line's settings do not apply to it.
func (r *resolution) jump(ctx context.Context, hops int) (*Host, error) {
	if !r.enabled("proxyjump") {
		return nil, nil
	}
	chain := r.first["proxyjump"]
	if hops == maxDepth {
		return nil, at(chain.place, errors.New("ProxyJump goes round in a loop; give the jump host itself ProxyJump none"))
	}
	// Tokens stand for the node, in every hop.
	text, err := expand(strings.Join(chain.values, ","), r.token, nil)
	if err != nil {
		return nil, at(chain.place, err)
	}
	chain.values = strings.Split(text, ",")
	last, err := parseHop(chain.values[len(chain.values)-1])
	if err != nil {
		return nil, at(chain.place, err)
	}
	if chain.values = chain.values[:len(chain.values)-1]; len(chain.values) == 0 {
		return r.resolve(ctx, last, nil, nil, hops+1)
	}
	return r.resolve(ctx, last, []directive{chain}, []string{"ProxyJump=" + strings.Join(chain.values, ",")}, hops+1)
}

func (r *resolution) jumpName() string {
	if !r.enabled("proxyjump") {
		return ""
	}
	hops := r.first["proxyjump"].values
	last, _ := parseHop(hops[len(hops)-1])
	return last.Host
}

// word is the first value of an option, or empty if it is not set.
func (r *resolution) word(keyword string) string {
	if values := r.first[keyword].values; len(values) > 0 {
		return values[0]
	}
	return ""
}

func (r *resolution) enabled(keyword string) bool {
	word := r.word(keyword)
	return word != "" && word != "no" && !strings.EqualFold(word, "none")
}

func (r *resolution) number(keyword string, otherwise int) int {
	if n, err := strconv.Atoi(r.word(keyword)); err == nil {
		return n
	}
	return otherwise
}

func (r *resolution) user() string { return cmp.Or(r.User, r.word("user"), r.account.name) }

func (r *resolution) port() int { return cmp.Or(r.Port, r.number("port", 22)) }
