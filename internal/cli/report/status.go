package report

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/standing"
	"github.com/huddle-hpc/huddle/nodeset"
)

// Nothing is a Printer for work whose summary says it all.
type Nothing struct{}

// Output implements Printer.
func (Nothing) Output(string) (stdout, stderr io.Writer) { return io.Discard, io.Discard }

// Done implements Printer.
func (Nothing) Done(cluster.Result) {}

// Finish implements Printer.
func (Nothing) Finish() {}

// ShowStatus draws the standing tree, or prints one JSON object for each of its nodes.
func (c *Console) ShowStatus(status standing.Status, asJSON bool) {
	byName := make(map[string]standing.NodeStatus, len(status.Nodes))
	var names nodeset.Builder
	for _, node := range status.Nodes {
		byName[node.Name] = node
		names.Add(node.Name)
	}
	status.Nodes = nil
	for name := range names.Set().All() {
		status.Nodes = append(status.Nodes, byName[name])
	}
	c.Out.Print(func(out *bufio.Writer) error {
		if asJSON {
			return writeStatusJSON(out, status)
		}
		out.WriteString(headline(status))
		root := &limb{}
		for _, node := range status.Nodes {
			root.at(append(node.Via, node.Name)).node = &node
		}
		root.draw(out, "")
		return nil
	})
}

func writeStatusJSON(out io.Writer, status standing.Status) error {
	for _, node := range status.Nodes {
		record := struct {
			Node    string         `json:"node"`
			State   standing.State `json:"state"`
			Error   *string        `json:"error"`
			Seconds float64        `json:"seconds"`
			Via     []string       `json:"via,omitempty"`
			User    string         `json:"user,omitempty"`
			Sudo    bool           `json:"sudo"`
			Pid     int            `json:"pid"`
		}{node.Name, node.State, nil, float64(node.For.Milliseconds()) / 1e3, node.Via, node.User, node.Sudo, status.Pid}
		if node.Error != "" {
			record.Error = &node.Error
		}
		if err := json.NewEncoder(out).Encode(record); err != nil {
			return err
		}
	}
	return nil
}

func headline(status standing.Status) string {
	up := 0
	for _, node := range status.Nodes {
		if node.State == standing.Up {
			up++
		}
	}
	use := fmt.Sprintf("ends in %v unless used", status.Left.Round(time.Second))
	if status.Commands > 0 {
		use = fmt.Sprint("commands running: ", status.Commands)
	}
	return fmt.Sprintf("%d of %d nodes up; process %d, standing for %v; %s\n", up, len(status.Nodes), status.Pid, status.Age.Round(time.Second), use)
}

// A limb is a node or a relay, with all that is reached through it.
type limb struct {
	node  *standing.NodeStatus // nil for one that only relays
	names []string
	below map[string]*limb
}

func (l *limb) at(path []string) *limb {
	for _, name := range path {
		if l.below == nil {
			l.below = map[string]*limb{}
		}
		if l.below[name] == nil {
			l.names, l.below[name] = append(l.names, name), &limb{}
		}
		l = l.below[name]
	}
	return l
}

func (l *limb) describe() string {
	if l.node == nil {
		return "relay"
	}
	text := string(l.node.State)
	if l.node.User != "" {
		text += ", as " + l.node.User
	}
	if l.node.Sudo {
		text += ", with sudo"
	}
	if l.node.Error != "" {
		text += ": " + OneLine(l.node.Error)
	}
	return text
}

// draw prints a line for each set of like leaves, and then each relay with its own.
func (l *limb) draw(out io.Writer, indent string) {
	var leaves tally
	relays := slices.DeleteFunc(l.names, func(name string) bool {
		isLeaf := l.below[name].below == nil
		if isLeaf {
			leaves.add(l.below[name].describe(), name)
		}
		return isLeaf
	})
	left := len(leaves.keys) + len(relays)
	line := func(names fmt.Stringer, text string) (deeper string) {
		fork, deeper := "├─ ", "│  "
		if left--; left == 0 {
			fork, deeper = "└─ ", "   "
		}
		fmt.Fprintf(out, "%s%s%s: %s\n", indent, fork, names, text)
		return indent + deeper
	}
	for _, text := range leaves.keys {
		line(nodeset.Of(leaves.nodes[text]...), text)
	}
	for _, name := range relays {
		l.below[name].draw(out, line(nodeset.Of(name), l.below[name].describe()))
	}
}
