package shell

import (
	"errors"
	"fmt"
	"slices"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/hosts"
	"github.com/huddle-hpc/huddle/internal/hosts/roster"
	"github.com/huddle-hpc/huddle/nodeset"
)

// Nodes returns the nodes that the next line is for.
func (s *Session) Nodes() (names []string) {
	for _, n := range s.set {
		if !n.exited {
			names = append(names, n.name)
		}
	}
	return names
}

// Replace makes a set, in the form of -w, the session's.
func (s *Session) Replace(set string) error { return s.extend(nil, set) }

// Add adds the nodes of a set.
func (s *Session) Add(set string) error { return s.extend(s.set, set) }

// Remove leaves out the nodes of a set, which keep their state.
func (s *Session) Remove(set string) error {
	names, err := hosts.Parse(set)
	if err != nil {
		return err
	}
	leaving := map[string]bool{}
	for _, n := range names {
		leaving[n.Name], leaving[roster.Name(n.Host, n.Port)] = true, true
	}
	staying := slices.DeleteFunc(slices.Clone(s.set), func(n *node) bool { return leaving[n.name] })
	switch len(staying) {
	case len(s.set):
		return fmt.Errorf("none of %.80q is in the set, which is %s", set, nodeset.Of(s.Nodes()...))
	case 0:
		return errors.New("that would leave no node")
	}
	s.set = staying
	return nil
}

func (s *Session) extend(staying []*node, set string) error {
	named, err := hosts.Parse(set)
	if err != nil {
		return err
	}
	for _, n := range named {
		if old := s.known[n.Name]; old != nil && (n.User != "" && n.User != old.target.User || n.Port != 0 && n.Port != old.target.Port) {
			return fmt.Errorf("%s keeps the login that it has in this shell; name it without a user or port", n.Name)
		}
	}
	c, err := s.Open(set)
	if err != nil {
		return err
	}
	next := slices.Clone(staying)
	in := map[*node]bool{}
	for _, n := range staying {
		in[n] = true
	}
	var fresh []*node
	for _, n := range s.adopt(c) {
		if !in[n] {
			next = append(next, n)
		}
		if n.cluster == c {
			fresh = append(fresh, n)
		}
	}
	// New nodes go where the others are, or else to where the set was until now.
	others := slices.DeleteFunc(slices.Clone(next), func(n *node) bool { return n.cluster == c })
	if len(others) == 0 {
		others = s.set
	}
	if here := placeOf(others); here.move > 0 || len(here.folders) == 0 {
		for _, n := range fresh {
			n.move, n.behind, n.goal = here.move, "it was added after a cd", here.goal()
		}
	}
	s.set = next
	return nil
}

// adopt returns a cluster's nodes. Those that are known stay with the cluster they had.
func (s *Session) adopt(c *cluster.Cluster) (nodes []*node) {
	known := len(s.known)
	for _, name := range c.Nodes() {
		if s.known[name] == nil {
			s.known[name] = &node{name: name, cluster: c, assigned: map[string]bool{}}
		}
		nodes = append(nodes, s.known[name])
	}
	if len(s.known) == known {
		c.Close()
	} else {
		s.clusters = append(s.clusters, c)
	}
	return nodes
}
