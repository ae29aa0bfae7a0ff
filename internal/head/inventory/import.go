package inventory

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/internal/head/applied"
	"github.com/huddle-hpc/huddle/internal/head/config"
)

// An Outcome is what an import did to a node.
type Outcome string

// The outcomes.
const (
	Added     Outcome = "added"
	Updated   Outcome = "updated"
	Unchanged Outcome = "unchanged"
)

// Import makes all of the table's edits or none, and returns each node's outcome.
func (t *Table) Import(store applied.Store) (map[string]Outcome, error) {
	outcomes := map[string]Outcome{}
	decided := false
	_, err := store.Edit(func(c *config.Cluster) (edits []config.Edit, _ error) {
		pending := store.Pending(c)
		for _, r := range t.rows {
			node := r.cells[name]
			n, more := c.Node(node), r.edits(c.Node(node))
			switch edits, outcomes[node] = append(edits, more...), Updated; {
			case n == nil && pending.Node(node) != nil:
				t.fail(r.line, "%s is in cluster.yaml but not applied: run huddle-head apply first", node)
			case r.cells[role] != "" && !slices.Contains(c.Roles, r.cells[role]):
				t.fail(r.line, "there is no role %.40q; the applied roles are [%s]", r.cells[role], strings.Join(c.Roles, ", "))
			case n == nil:
				outcomes[node] = Added
			case more == nil:
				outcomes[node] = Unchanged
			}
		}
		decided = t.err() == nil
		return edits, t.err()
	})
	var mistakes config.Mistakes
	if decided && errors.As(err, &mistakes) {
		return nil, t.blame(mistakes)
	}
	return outcomes, err
}

// edits leaves out what a node has already.
func (r row) edits(n *config.Node) (edits []config.Edit) {
	var has map[string]string
	if n != nil {
		has = map[string]string{mac: n.MAC.String(), address: n.Address.String(), bmc: n.BMC.Address, role: n.Role}
	}
	for _, column := range columns[1:] {
		if cell := r.cells[column]; cell != "" && cell != has[column] {
			path := []string{"nodes", r.cells[name], column}
			if column == bmc {
				path = append(path, "address")
			}
			edits = append(edits, config.Edit{Path: path, Set: cell})
		}
	}
	return edits
}

var (
	placeFirst = regexp.MustCompile(`^.*?:\d+: `)
	word       = regexp.MustCompile(`[\w.-]+`)
)

// blame moves each mistake from a line that was never written to the row that it is about.
func (t *Table) blame(mistakes config.Mistakes) (moved config.Mistakes) {
	lines := map[string]int{}
	for _, r := range t.rows {
		lines[r.cells[name]] = r.line
	}
	for _, mistake := range mistakes {
		cause := placeFirst.ReplaceAllString(mistake, "")
		words := word.FindAllString(cause, -1)
		if at := slices.IndexFunc(words, func(w string) bool { return lines[w] > 0 }); at >= 0 {
			cause, _, _ = strings.Cut(cause, " has at ")
			mistake = fmt.Sprintf("%s:%d: %s", t.file, lines[words[at]], strings.Replace(cause, ", which ", ", and so has ", strings.Count(mistake, " has at ")))
		}
		moved = append(moved, mistake)
	}
	return moved
}
