package tree

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A member is the root's record of a node. Tree.mu guards all but the first group.
type member struct {
	Member
	first     *pool   // where its login is queued
	others    []*pool // where it may go when that fails
	serves    []*pool // the queues it takes from once it is up
	isGateway bool

	held     *holding // nil while it is down
	waiting  []request
	queue    *pool // non-nil while it is queued or being logged in to
	untried  []*pool
	failures []failure
	wanted   bool  // as a parent
	lent     bool  // to a Hold
	lastErr  error // why it is down
}

// shape turns the configuration into pools.
func (t *Tree) shape() error {
	t.anyone, t.rootOnly, t.relaysOnly = t.newPool(), t.newPool(), t.newPool()
	shared, anyRelay := []*pool{t.anyone, t.relaysOnly}, t.config.AllRelay
	for _, spec := range t.config.Members {
		spec.Target.Silence = cmp.Or(spec.Target.Silence, DefaultSilence)
		m := &member{Member: spec}
		t.members[m.Name] = m
		if m.Relay || t.config.AllRelay {
			m.serves = shared
		}
		if m.Relay {
			anyRelay = true
			t.anyone.named = append(t.anyone.named, m)
		}
	}

	byGateways := map[string]*pool{}
	poolOf := func(gateways ...string) *pool {
		key := strings.Join(gateways, ",")
		if byGateways[key] == nil {
			p := t.newPool()
			byGateways[key] = p
			for _, name := range gateways {
				gateway := t.members[name]
				gateway.isGateway = true
				gateway.serves = append(slices.Clip(gateway.serves), p)
				p.named = append(p.named, gateway)
			}
		}
		return byGateways[key]
	}
	acyclic := map[string]bool{}
	for _, spec := range t.config.Members {
		if err := t.checkGateways(spec.Name, nil, acyclic); err != nil {
			return err
		}
		if m := t.members[spec.Name]; len(m.Gateways) > 0 {
			m.first = poolOf(m.Gateways...)
			for _, gateway := range m.Gateways {
				m.others = append(m.others, poolOf(gateway))
			}
		}
	}

	either := []*pool{t.rootOnly, t.relaysOnly}
	for _, m := range t.members {
		switch {
		case m.first != nil:
		case m.isGateway || !anyRelay:
			// A gateway must not wait for relays, which may be waiting for it.
			m.first = t.rootOnly
		default:
			m.first, m.others = t.anyone, either
		}
	}
	return nil
}

func (t *Tree) newPool() *pool {
	p := &pool{}
	t.pools = append(t.pools, p)
	return p
}

func (t *Tree) checkGateways(name string, path []string, acyclic map[string]bool) error {
	m := t.members[name]
	switch {
	case m == nil:
		return fmt.Errorf("unknown gateway %s", name)
	case len(m.Gateways) == 0 || acyclic[name]:
		return nil
	case slices.Contains(path, name):
		return fmt.Errorf("gateways form a loop: %s via %s", strings.Join(path, " via "), name)
	}
	for _, gateway := range m.Gateways {
		if err := t.checkGateways(gateway, append(path, name), acyclic); err != nil {
			return err
		}
	}
	acyclic[name] = true
	return nil
}
