package roster

import (
	"net"
	"slices"
	"strconv"

	"github.com/huddle-hpc/huddle/internal/tree"
)

// A Plan says how to reach some nodes. It holds no key or password, but it does hold
// the flags as they were given, with any secret that is written in them.
type Plan struct {
	// Members are the nodes that commands run on, and then relays and gateways.
	Members []tree.Member
	// Count is how many of the members are nodes.
	Count int

	Local      bool
	AtHome     bool     `json:"-"` // local nodes start in the home folder, as a login would
	Srun       bool     `json:"-"` // a job's steps never stand
	Allocation []string `json:"-"` // srun's environment, or nil for this program's
	Connect    string
	SSHConfig  string
	SSHOptions []string
	Sudo       bool
	AllRelay   bool
	Network    string
	// Agent is the path of the agent, or empty to look for it.
	Agent string
	// Dir is where relative paths begin, or empty for the working folder.
	Dir string
	// Credentials are the variables that led "up" to the ssh agent and Kerberos tickets.
	Credentials []string `json:",omitempty"`
}

// Nodes returns the members that commands run on.
func (p *Plan) Nodes() []tree.Member { return p.Members[:p.Count] }

// Only returns a plan for the nodes that keep accepts, with the relays and gateways that they need.
func (p Plan) Only(keep func(tree.Member) bool) Plan {
	all, left := p.Members, make(map[string]tree.Member, len(p.Members))
	p.Members = nil
	for i, m := range all {
		if i < p.Count && keep(m) {
			p.Members = append(p.Members, m)
		} else {
			left[m.Name] = m
		}
	}
	p.Count = len(p.Members)
	add := func(name string) {
		if m, isLeft := left[name]; isLeft {
			delete(left, name)
			p.Members = append(p.Members, m)
		}
	}
	for _, m := range all {
		if m.Relay {
			add(m.Name)
		}
	}
	for i := 0; i < len(p.Members); i++ {
		for _, gateway := range p.Members[i].Gateways {
			add(gateway)
		}
	}
	return p
}

// Relays lists the members that may log in to any other.
func (p *Plan) Relays() (names []string) {
	for _, m := range p.Members {
		if m.Relay {
			names = append(names, m.Name)
		}
	}
	slices.Sort(names)
	return names
}

// Name is what the standing tree calls a node: its host, with the port if one was given.
func Name(host string, port int) string {
	if port == 0 {
		return host
	}
	return net.JoinHostPort(host, strconv.Itoa(port))
}

// NameOf is the Name of a member.
func NameOf(m tree.Member) string { return Name(m.Target.Host, m.Target.Port) }
