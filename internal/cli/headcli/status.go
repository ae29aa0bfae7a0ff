package headcli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/head/control"
	"github.com/huddle-hpc/huddle/internal/head/discovery"
	"github.com/huddle-hpc/huddle/internal/head/nodelog"
	"github.com/huddle-hpc/huddle/internal/head/status"
	"github.com/huddle-hpc/huddle/nodeset"
)

func (a *app) statusCommands() []*cobra.Command {
	return []*cobra.Command{a.nodeListCommand(), a.discoverCommand(), a.nodeLogCommand()}
}

func (a *app) nodeListCommand() *cobra.Command {
	var which selection
	var long bool
	cmd := &cobra.Command{
		Use:   "list [SET]",
		Short: "Show how far each node has got in booting, and why it stopped",
		RunE: func(cmd *cobra.Command, args []string) error {
			nodes, err := a.shownNodes(&which, args)
			if err != nil {
				return err
			}
			r, err := status.Read(cmd.Context(), a.paths(), nodes)
			if err != nil {
				return err
			}
			if len(which.included(args)) > 0 {
				r.Strangers = nil
			}
			if a.JSON() {
				a.listJSON(r)
			} else {
				a.listTable(r, long || len(nodes) <= shortList)
			}
			return nil
		},
	}
	which.addTo(cmd)
	cmd.Flags().BoolVarP(&long, "long", "l", false, "give each node a line, however many there are")
	a.AddJSON(cmd, "print a JSON object for each node, and for each unknown machine")
	return cmd
}

// shortList is the most rows that are shown unfolded.
const shortList = 16

func (a *app) listJSON(r status.Report) {
	for _, n := range r.Nodes {
		a.printJSON(struct {
			status.Node
			Serving bool `json:"serving"`
		}{n, r.Serving})
	}
	for _, s := range r.Strangers {
		a.printJSON(map[string]discovery.Stranger{"unknown": s})
	}
}

func (a *app) listTable(r status.Report, long bool) {
	type column = report.Column[status.Node]
	columns := []column{{Title: "NODE", Text: func(n status.Node) string { return n.Node }}}
	if long {
		columns = append(columns,
			column{Title: "ADDRESS", Text: func(n status.Node) string {
				text, _ := n.Address.MarshalText()
				return cmp.Or(string(text), "-")
			}},
			column{Title: "MAC", Text: func(n status.Node) string { return cmp.Or(n.MAC, "-") }})
	} else {
		r.Nodes = foldAlike(r.Nodes)
	}
	columns = append(columns,
		column{Title: "STAGE", Text: func(n status.Node) string { return string(n.Stage) }},
		column{Title: "FOR", Figure: true, Text: func(n status.Node) string { return age(n.Since) }},
		column{Title: "IMAGE", Text: imageOf},
		column{Title: "NOTE", Text: status.Node.Notes})
	out := a.Console().Out
	out.PrintTable((&report.Table[status.Node]{Columns: columns}).Lines(r.Nodes), false)
	if len(r.Strangers) > 0 {
		out.Printf("\nUnknown machines that have asked to boot:")
	}
	for i, s := range r.Strangers {
		if i == shortList && !long {
			out.Printf("and %d more, which --long shows", len(r.Strangers)-i)
			break
		}
		out.Printf("%s (%s), %s ago: %s", s.MAC, s.Firmware, age(s.Last), report.Plain(cmp.Or(s.Why, "being named")))
	}
	if !r.Serving {
		a.Console().Err.Printf("%v: no node can boot, and this is only what it last saw", control.ErrNotServing)
	}
}

func imageOf(n status.Node) string {
	if n.Version == 0 {
		return cmp.Or(n.Image, "-")
	}
	return fmt.Sprintf("%s:%d", n.Image, n.Version)
}

// foldAlike makes one row of nodes that stand alike, with the time of the latest.
func foldAlike(nodes []status.Node) (rows []status.Node) {
	var names []*nodeset.Builder
	places := map[[3]string]int{}
	for _, n := range nodes {
		key := [3]string{string(n.Stage), imageOf(n), n.Notes()}
		at, seen := places[key]
		if !seen {
			at, places[key] = len(rows), len(rows)
			rows, names = append(rows, n), append(names, &nodeset.Builder{})
		}
		if names[at].Add(n.Node); n.Since.After(rows[at].Since) {
			rows[at].Since = n.Since
		}
	}
	for i := range rows {
		rows[i].Node = names[i].Set().String()
	}
	return rows
}

func age(since time.Time) string {
	switch d := max(0, time.Since(since)); {
	case since.IsZero():
		return "-"
	case d < 2*time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	default:
		return fmt.Sprintf("%dd", d/(24*time.Hour))
	}
}

func (a *app) nodeLogCommand() *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use:   "log NODE",
		Short: "Show what a node has logged to the head",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			nodes, err := a.shownNodes(&selection{}, args)
			if err != nil {
				return err
			} else if len(nodes) != 1 {
				return fmt.Errorf("name one node, not %d", len(nodes))
			}
			name := nodes[0].Name
			a.CatchSignals()
			err = nodelog.Read(cmd.Context(), nodelog.Path(a.paths().Logs, name), follow, func(line string) {
				if a.JSON() {
					when, message, _ := strings.Cut(line, " ")
					a.printJSON(map[string]string{"node": name, "time": when, "message": message})
				} else {
					a.Console().Out.Printf("%s", line)
				}
			})
			if errors.Is(err, fs.ErrNotExist) {
				if !a.JSON() {
					a.Console().Err.Printf("%s has logged nothing yet", name)
				}
				return nil
			}
			return err
		},
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on to show new lines as they come")
	a.AddJSON(cmd, "print a JSON object for each line")
	return cmd
}
