package headcli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/head/applied"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/control"
	"github.com/huddle-hpc/huddle/internal/head/discovery"
	"github.com/huddle-hpc/huddle/internal/head/inventory"
	"github.com/huddle-hpc/huddle/nodeset"
)

func (a *app) machineCommands() []*cobra.Command {
	return []*cobra.Command{a.showCommand(), a.replaceCommand(), a.importNodesCommand()}
}

// store is for commands that edit, whose user should hear what became of cluster.yaml.
func (a *app) store() applied.Store { return applied.Store{Paths: a.paths(), Note: a.note} }

// reload has serve take up an edit. A serve that starts later does so by itself.
func (a *app) reload(ctx context.Context) error {
	if err := control.Call[struct{}](ctx, a.paths(), control.Reload, struct{}{}, nil); err != nil && !errors.Is(err, control.ErrNotServing) {
		return fmt.Errorf("the edit is stored, but serve has not taken it up: %w", err)
	}
	return nil
}

var valueTable = report.Table[config.Value]{Columns: []report.Column[config.Value]{
	{Title: "KEY", Text: func(v config.Value) string { return v.Key }},
	{Title: "VALUE", Text: func(v config.Value) string { return v.Value }},
	{Title: "FROM", Text: func(v config.Value) string {
		if v.Origin == "" {
			return "(default)"
		}
		return v.From + ", " + v.Origin
	}},
}}

func (a *app) showCommand() *cobra.Command {
	var chosen selection
	var pending bool
	cmd := &cobra.Command{Use: "show SET...", Short: "Show each value of some nodes, and where it came from"}
	chosen.addTo(cmd)
	cmd.Flags().BoolVar(&pending, "pending", false, "read cluster.yaml as it is now, and not what was applied")
	a.AddJSON(cmd, "print a JSON object for each node")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		load := a.store().Current
		if pending {
			load = config.OnDisk(a.paths().Config).Load
		}
		c, err := load()
		if err != nil {
			return err
		}
		nodes, err := chosen.named(c, args)
		for i, n := range nodes {
			if a.JSON() {
				a.printJSON(map[string]any{"node": n.Name, "values": n.Values()})
				continue
			}
			title := n.Name
			if n.Cluster != c.Base() {
				title += " (in a trial)"
			}
			a.Console().Out.Printf("%s%s", strings.Repeat("\n", min(i, 1)), title)
			a.Console().Out.PrintTable(valueTable.Lines(n.Values()), false)
		}
		return err
	}
	return cmd
}

func (a *app) replaceCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "replace NAME [MAC|none]", Short: "Give a node's name and address to another machine",
		Long: "Give a node's name and address to another machine. With no MAC, that is the next unknown one\n" +
			"that asks to boot. With none, the old machine is only forgotten.", Args: cobra.RangeArgs(1, 2)}
	a.AddJSON(cmd, "print the node's new MAC as a JSON object")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		a.CatchSignals()
		ctx, name, waits := cmd.Context(), args[0], len(args) == 1
		var mac, old config.MAC
		if !waits && args[1] != "none" {
			if mac, err = config.ParseMAC(args[1]); err != nil {
				return fmt.Errorf("%.40q %w", args[1], err)
			}
		}
		var cards []string
		var absent error
		if waits { // forget nothing unless a new machine can be found
			absent = control.Call[struct{}](ctx, a.paths(), control.Reload, struct{}{}, nil)
		}
		if _, err := a.store().Edit(func(c *config.Cluster) ([]config.Edit, error) {
			n := c.Node(name)
			switch owner := c.ByMAC(mac); {
			case n == nil:
				return nil, fmt.Errorf("the applied configuration has no node %.80q; replace takes one name", name)
			case owner != nil && owner != n:
				return nil, fmt.Errorf("%s is %s; to move it, first run: huddle-head node replace %[2]s none", mac, owner.Name)
			case waits && n.Image == "":
				return nil, fmt.Errorf("%s does not boot from the head, so it cannot be discovered: give its MAC", name)
			case waits && discovery.Possible(c) != nil:
				return nil, discovery.Possible(c)
			case absent != nil:
				return nil, fmt.Errorf("%w, so no new machine can be found: start it, or give the MAC", absent)
			}
			if old = n.MAC; old == mac {
				return nil, nil
			}
			for _, card := range n.Interfaces {
				if card.MAC != (config.MAC{}) && old != (config.MAC{}) {
					cards = append(cards, card.Name)
				}
			}
			return []config.Edit{config.SetMAC(name, mac)}, nil
		}); err != nil {
			return err
		} else if err := a.reload(ctx); err != nil {
			return err
		}
		if cards != nil {
			a.note(fmt.Sprintf("under interfaces, %s still has the old machine's mac for %s: change that in cluster.yaml, and apply", name, strings.Join(cards, " and ")))
		}
		if !waits {
			a.replaced(name, old, mac)
			return nil
		}
		request := discovery.Request{Among: name, Count: 1}
		if old != (config.MAC{}) { // the old machine may be only half dead
			request.Deny = append(request.Deny, old[:])
			a.note(fmt.Sprintf("%s was %s, which is forgotten; to go back: huddle-head node replace %[1]s %[2]s", name, old))
		}
		return a.discoverWith(ctx, request)
	}
	return cmd
}

func (a *app) replaced(name string, old, mac config.MAC) {
	spell := func(m config.MAC, none any) any {
		if m == (config.MAC{}) {
			return none
		}
		return m.String()
	}
	if a.JSON() {
		a.printJSON(map[string]any{"node": name, "mac": spell(mac, nil), "old_mac": spell(old, nil)})
	} else {
		a.Console().Out.Printf("%s: %s (was %s)", name, spell(mac, "no machine"), spell(old, "no machine"))
	}
}

// openTable takes - for standard input, and returns the name for messages.
func openTable(path string) (string, io.ReadCloser, error) {
	if path == "-" {
		return "stdin", io.NopCloser(os.Stdin), nil
	}
	file, err := os.Open(path)
	return path, file, err
}

func (a *app) importNodesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "import CSV", Short: "Add or update nodes from a table of name, mac, address, bmc and role",
		Long: "Add or update nodes from a table of name, mac, address, bmc and role, with a header or\n" +
			"without. One bad row stops all of it. - is standard input.", Args: cobra.ExactArgs(1)}
	a.AddJSON(cmd, "print a JSON object for each node")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		name, file, err := openTable(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		table, err := inventory.Read(name, file)
		if err != nil {
			return err
		}
		outcomes, err := table.Import(a.store())
		if err != nil {
			return err
		}
		if table.Unused != nil {
			a.note(fmt.Sprintf("passed over the columns %.40q", table.Unused))
		}
		for _, outcome := range []inventory.Outcome{inventory.Added, inventory.Updated, inventory.Unchanged} {
			var nodes nodeset.Builder
			for node, its := range outcomes {
				if its == outcome {
					nodes.Add(node)
				}
			}
			if set := nodes.Set(); a.JSON() {
				for node := range set.All() {
					a.printJSON(map[string]any{"node": node, "outcome": outcome})
				}
			} else if set.Len() > 0 {
				a.Console().Out.Printf("%s: %s", set, outcome)
			}
		}
		return a.reload(cmd.Context())
	}
	return cmd
}
