package hosts

import (
	"maps"
	"strings"

	"github.com/huddle-hpc/huddle/internal/hosts/roster"
)

// StandingGroup holds the nodes of the standing tree. A site's group of that name
// needs its source named.
const StandingGroup = "up"

func (g *siteGroups) standingMembers() (text string, err error) {
	if g.standing == nil {
		if g.standing, err = roster.Read(); err != nil {
			return "", err
		}
	}
	var names []string
	for name := range g.standing.Nodes() {
		names = append(names, name)
	}
	if len(names) == 0 {
		return "", roster.ErrNoTree
	}
	return strings.Join(names, ","), nil
}

func markStanding(nodes []Node, standing *roster.Roster) {
	plans := maps.Collect(standing.Nodes())
	for i, node := range nodes {
		nodes[i].Stands = plans[roster.Name(node.Host, node.Port)]
	}
}

// Standing sorts the nodes of a standing tree by whether they are among nodes, where a
// host with no port stands for that host on every port, unless the tree has it with none.
// absent is the rest of nodes.
func Standing(standing *roster.Roster, nodes []Node) (among, others, absent []string) {
	found := make(map[string]bool, len(nodes))
	for _, node := range nodes {
		found[roster.Name(node.Host, node.Port)] = false
	}
	held := maps.Collect(standing.Nodes())
	for name := range standing.Nodes() {
		node, _ := nodeOf(name, "")
		named := false
		for _, spelling := range []string{name, node.Host} {
			if _, given := found[spelling]; given && (spelling == name || held[spelling] == nil) {
				found[spelling], named = true, true
			}
		}
		if named {
			among = append(among, name)
		} else {
			others = append(others, name)
		}
	}
	for name, isFound := range found {
		if !isFound {
			absent = append(absent, name)
		}
	}
	return among, others, absent
}
