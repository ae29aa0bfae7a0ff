package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/hosts"
	"github.com/huddle-hpc/huddle/internal/hosts/roster"
	"github.com/huddle-hpc/huddle/internal/tree"
)

const relayAll = "all"

// A Route fixes how some nodes are reached. It may name nodes that are not in the
// cluster, such as gateways; those run no commands.
type Route struct {
	// Nodes is the node set that the route applies to.
	Nodes string
	// Via is a set of gateways. Their agents, and nobody else, log in to the nodes.
	Via string
	// User and ConnectTimeout replace those of the Options.
	User           string
	ConnectTimeout time.Duration
	// Origin begins errors about this route; it might be a file and a line.
	Origin string
}

// A plan collects every node that the options mention.
type plan struct {
	members []*tree.Member
	byName  map[string]*tree.Member
}

// planMembers lists the cluster's nodes first, then relays and gateways.
func planMembers(nodes []hosts.Node, options Options) ([]tree.Member, error) {
	p := &plan{byName: make(map[string]*tree.Member, len(nodes))}
	for _, node := range nodes {
		p.add(node)
	}
	if options.Relay != "" && options.Relay != relayAll {
		relays, err := p.find(options.Relay)
		if err != nil {
			return nil, fmt.Errorf("relays: %w", err)
		}
		for _, relay := range relays {
			relay.Relay = true
		}
	}
	routed := map[*tree.Member]Route{}
	for _, route := range options.Routes {
		if err := p.apply(route, routed); err != nil {
			return nil, fmt.Errorf("%s: %w", cmp.Or(route.Origin, "route for "+route.Nodes), err)
		}
	}
	members := make([]tree.Member, len(p.members))
	for i, m := range p.members {
		m.Target.User = cmp.Or(m.Target.User, routed[m].User, options.User)
		m.Target.Timeout = cmp.Or(routed[m].ConnectTimeout, options.ConnectTimeout)
		m.Target.Silence = options.LostAfter
		members[i] = *m
	}
	return members, hosts.CheckUser(options.User)
}

func (p *plan) add(node hosts.Node) *tree.Member {
	m := &tree.Member{Name: node.Name, Target: connect.Target{Host: node.Host, User: node.User, Port: node.Port}}
	p.members, p.byName[m.Name] = append(p.members, m), m
	return m
}

// find returns the members that a node set names, and adds those that are new.
func (p *plan) find(set string) (found []*tree.Member, err error) {
	nodes, err := hosts.Parse(set)
	if err != nil {
		return nil, err
	}
	for _, node := range nodes {
		m := p.byName[node.Host]
		if node.Port != 0 && (m == nil || m.Target.Port != node.Port) {
			withPort := roster.Name(node.Host, node.Port)
			if m != nil {
				node.Name = withPort
			}
			m = p.byName[withPort]
		}
		switch {
		case m == nil:
			m = p.add(node)
		case !agree(&m.Target.User, node.User):
			return nil, fmt.Errorf("%s is given two users, %s and %s", m.Name, m.Target.User, node.User)
		}
		found = append(found, m)
	}
	return found, nil
}

// agree fills in a setting, and reports false if it has another value already.
func agree[T comparable](setting *T, value T) bool {
	*setting = cmp.Or(*setting, value)
	return cmp.Or(value, *setting) == *setting
}

func (p *plan) apply(route Route, routed map[*tree.Member]Route) error {
	if route.ConnectTimeout < 0 {
		return errors.New("the time to connect must be positive")
	}
	members, err := p.find(route.Nodes)
	if err = cmp.Or(err, hosts.CheckUser(route.User)); err != nil {
		return err
	}
	var gateways []string
	if route.Via != "" {
		found, err := p.find(route.Via)
		if err != nil {
			return fmt.Errorf("via: %w", err)
		}
		for _, gateway := range found {
			gateways = append(gateways, gateway.Name)
		}
	}
	for _, m := range members {
		merged, via := routed[m], route.Via
		if slices.Contains(gateways, m.Name) {
			via = "" // so that "n[1-8] via=n1" does what it says
		}
		if !agree(&merged.Via, via) || !agree(&merged.User, route.User) || !agree(&merged.ConnectTimeout, route.ConnectTimeout) {
			return fmt.Errorf("an earlier route says otherwise for %s", m.Name)
		}
		if routed[m] = merged; via != "" {
			m.Gateways = gateways
		}
	}
	return nil
}
