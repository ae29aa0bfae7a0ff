package sshconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/connect/wildcard"
)

// A criterion is one test on a Match line.
type criterion struct {
	name, argument string
	negated        bool
}

func parseCriteria(words []string) ([]criterion, error) {
	var criteria []criterion
	for len(words) > 0 {
		word, negated := strings.CutPrefix(words[0], "!")
		name, argument, joined := strings.Cut(word, "=")
		c := criterion{strings.ToLower(name), argument, negated}
		words = words[1:]
		switch c.name {
		case "all":
			if len(words) > 0 || len(criteria) > 1 {
				return nil, errors.New(`"all" cannot be combined with other Match tests`)
			}
		case "canonical", "final":
		case "command", "exec", "host", "localnetwork", "localuser", "originalhost", "sessiontype", "tagged", "user", "version":
			if !joined && len(words) > 0 && words[0] == "=" {
				words = words[1:]
			}
			if c.argument == "" {
				if len(words) == 0 {
					return nil, fmt.Errorf("the Match test %q needs a value", name)
				}
				c.argument, words = words[0], words[1:]
			}
		default:
			return nil, fmt.Errorf("unknown Match test %q", name)
		}
		criteria = append(criteria, c)
	}
	return criteria, nil
}

// matches reports whether the block's own condition holds for name.
func (r *resolution) matches(ctx context.Context, b *block, name string) (bool, error) {
	if b.hosts != nil {
		return wildcard.MatchList(b.hosts, name), nil
	}
	undecided := ""
	for _, c := range b.criteria {
		if c.name == "command" || c.name == "version" { // only ssh itself knows these
			undecided = c.name
			continue
		}
		holds, err := r.holds(ctx, c)
		if err != nil || holds == c.negated {
			return false, at(b.place, err)
		}
	}
	if undecided != "" {
		r.apply(directive{unknownKeyword, []string{"Match " + undecided}, b.place})
	}
	return undecided == "", nil
}

func (r *resolution) holds(ctx context.Context, c criterion) (bool, error) {
	list := func(patterns, name string) (bool, error) {
		return wildcard.MatchAny(strings.SplitSeq(patterns, ","), name), nil
	}
	switch c.name {
	case "canonical", "final":
		return r.final, nil
	case "host":
		return list(strings.ToLower(c.argument), strings.ToLower(r.hostName))
	case "originalhost":
		return list(strings.ToLower(c.argument), strings.ToLower(r.Host))
	case "user":
		return list(c.argument, r.user())
	case "localuser":
		return list(c.argument, r.account.name)
	case "tagged":
		return list(c.argument, r.word("tag"))
	case "sessiontype":
		return list(c.argument, "exec")
	case "localnetwork":
		return onNetwork(c.argument)
	case "exec":
		command, err := expand(c.argument, r.token, nil)
		if err != nil {
			return false, err
		}
		return r.succeeds(ctx, command)
	}
	return true, nil
}

// onNetwork reports whether this machine has an address in one of the networks.
func onNetwork(networks string) (bool, error) {
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		return false, err
	}
	for network := range strings.SplitSeq(networks, ",") {
		prefix, err := netip.ParsePrefix(network)
		if single, singleErr := netip.ParseAddr(network); singleErr == nil {
			prefix = netip.PrefixFrom(single, single.BitLen())
		} else if err != nil {
			return false, fmt.Errorf("%q is not a network such as 10.0.0.0/8", network)
		}
		if slices.ContainsFunc(addresses, func(address net.Addr) bool {
			own, _ := netip.ParsePrefix(address.String())
			return prefix.Contains(own.Addr())
		}) {
			return true, nil
		}
	}
	return false, nil
}

type commandResult struct {
	turn      chan struct{}
	ran, zero bool
}

// succeeds runs each distinct command line once, however many hosts ask.
func (c *Config) succeeds(ctx context.Context, command string) (bool, error) {
	entry, _ := c.commands.LoadOrStore(command, &commandResult{turn: make(chan struct{}, 1)})
	result := entry.(*commandResult)
	select {
	case result.turn <- struct{}{}:
		defer func() { <-result.turn }()
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
	if !result.ran {
		cmd := c.account.origin.Command(ctx, c.account.origin.Shell(), "-c", command)
		if err := cmd.Run(); cmd.ProcessState == nil || !cmd.ProcessState.Exited() {
			return false, fmt.Errorf("the command of Match exec: %w", cmp.Or(context.Cause(ctx), err))
		}
		result.ran, result.zero = true, cmd.ProcessState.Success()
	}
	return result.zero, nil
}
