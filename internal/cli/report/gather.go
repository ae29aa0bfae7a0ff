package report

import (
	"bufio"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/spool"
	"github.com/huddle-hpc/huddle/nodeset"
)

// Gather prints each different output once, at the end, under the nodes that gave it.
type Gather struct {
	Console *Console
	// Nodes gives the order of the groups.
	Nodes []string
	// Diff shows, for stdout, how the other groups differ from the largest.
	Diff bool

	holder
	mu     sync.Mutex
	groups [2]map[spool.Key]*group // of stdout and stderr
}

type group struct {
	output *spool.Buffer
	nodes  []string
	rank   int // of its first node
}

func (g *group) title() string { return fmt.Sprintf("%s (%d)", nodeset.Of(g.nodes...), len(g.nodes)) }

// Done implements Printer.
func (g *Gather) Done(result cluster.Result) {
	outputs := g.running.close(result.Node)
	if !result.Started {
		return
	}
	for i, output := range outputs {
		key := output.Seal()
		g.mu.Lock()
		if g.groups[i] == nil {
			g.groups[i] = map[spool.Key]*group{}
		}
		if equal := g.groups[i][key]; equal != nil {
			equal.nodes = append(equal.nodes, result.Node)
			output.Reset()
		} else {
			g.groups[i][key] = &group{output: output, nodes: []string{result.Node}}
		}
		g.mu.Unlock()
	}
}

// Finish implements Printer.
func (g *Gather) Finish() {
	defer g.store.Close()
	ranks := make(map[string]int, len(g.Nodes))
	for rank, node := range g.Nodes {
		ranks[node] = rank
	}
	for i, channel := range []*Channel{g.Console.Out, g.Console.Err} {
		groups := slices.Collect(maps.Values(g.groups[i]))
		for _, each := range groups {
			each.rank = ranks[slices.MinFunc(each.nodes, func(a, b string) int { return ranks[a] - ranks[b] })]
		}
		slices.SortFunc(groups, func(a, b *group) int { return a.rank - b.rank })
		write := writeGroups
		if g.Diff && channel == g.Console.Out {
			write = writeDifferences
		}
		channel.Print(func(out *bufio.Writer) error { return write(out, groups) })
	}
}

func writeGroups(out *bufio.Writer, groups []*group) error {
	const rule = "---------------"
	for _, g := range groups {
		if g.output.Len() == 0 {
			continue
		}
		fmt.Fprintf(out, "%s\n%s\n%s\n", rule, g.title(), rule)
		last := make([]byte, 1)
		if _, err := g.output.WriteTo(out); err != nil {
			return err
		}
		if _, err := g.output.ReadAt(last, g.output.Len()-1); err != nil {
			return err
		}
		if last[0] != '\n' {
			out.WriteByte('\n')
		}
	}
	return nil
}
