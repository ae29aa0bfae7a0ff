package report

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/nodeset"
)

// Summarize prints a line for each cause of failure, with its nodes folded. On a
// terminal, a last line accounts for every node.
func (c *Console) Summarize(results []cluster.Result) {
	c.ListCauses(results)
	if c.Err.terminal {
		c.countStates(results)
	}
}

func (c *Console) countStates(results []cluster.Result) {
	var states tally
	succeeded := 0
	for _, result := range results {
		switch {
		case result.State == cluster.OK:
			succeeded++
		case result.Err == nil:
			states.add(result.Cause(), result.Node)
		default:
			states.add(string(result.State), result.Node)
		}
	}
	line := fmt.Sprintf("%d of %d ok", succeeded, len(results))
	for _, state := range states.keys {
		line += fmt.Sprintf("; %s: %s", OneLine(state), nodeset.Of(states.nodes[state]...))
	}
	c.Note("%s", line)
}

// ListCauses is Summarize without the last line.
func (c *Console) ListCauses(results []cluster.Result) {
	var causes tally
	first := map[string]cluster.Result{}
	for _, result := range results {
		if result.State == cluster.OK || c.Err.terminal && result.Err == nil { // the last line says it all
			continue
		}
		cause := fmt.Sprintf("%s: %s", result.State, anonymous(result.Cause(), result.Node))
		if causes.add(cause, result.Node) {
			first[cause] = result
		}
	}
	for _, cause := range causes.keys {
		nodes, result := causes.nodes[cause], first[cause]
		if len(nodes) == 1 {
			cause = fmt.Sprintf("%s: %s", result.State, result.Cause())
		}
		c.Note("%s: %s", nodeset.Of(nodes...), OneLine(cause))
	}
}

// OneLine keeps text from a node or a file from forging lines of ours.
func OneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ")
}

// anonymous puts NODE in place of a node's name, so that equal causes fold.
func anonymous(cause, node string) string {
	inName := func(text string, at int) bool {
		return at >= 0 && at < len(text) && (unicode.IsLetter(rune(text[at])) || unicode.IsDigit(rune(text[at])))
	}
	var out strings.Builder
	for {
		before, after, found := strings.Cut(cause, node)
		out.WriteString(before)
		switch {
		case !found:
			return out.String()
		case inName(before, len(before)-1) || inName(after, 0):
			out.WriteString(node)
		default:
			out.WriteString("NODE")
		}
		cause = after
	}
}

// A tally lists nodes under keys, in the order in which the keys came.
type tally struct {
	keys  []string
	nodes map[string][]string
}

func (t *tally) add(key, node string) (isNew bool) {
	if t.nodes == nil {
		t.nodes = map[string][]string{}
	}
	if isNew = t.nodes[key] == nil; isNew {
		t.keys = append(t.keys, key)
	}
	t.nodes[key] = append(t.nodes[key], node)
	return isNew
}
