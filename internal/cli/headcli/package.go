package headcli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/cli"
	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/head/packages"
	"github.com/huddle-hpc/huddle/nodeset"
)

type packageFlags struct {
	imageFlags
	reach  cli.Reach
	images []string
	differ bool
}

func (a *app) packageCommand() *cobra.Command {
	f := &packageFlags{imageFlags: imageFlags{app: a}}
	list := &cobra.Command{Use: "list [PATTERN]", Short: "Show which images and nodes have which versions", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.list(cmd.Context(), append(args, "*")[0]) }}
	list.Flags().BoolVar(&f.differ, "differ", false, "show only the packages that are not the same everywhere")
	cmd := group("package", "Add and remove packages, in images and on running nodes",
		f.changeCommand("add", "Install packages in an image and on its running nodes, or on nodes with disks"),
		f.changeCommand("remove", "Remove packages from an image and its running nodes, or from nodes with disks"), list)
	for _, each := range cmd.Commands() {
		each.Flags().StringArrayVar(&f.images, "image", nil, "work on the image `NAME` and its nodes (default the only one)")
		f.reach.AddTo(each, a.App)
	}
	cmd.Example = `  huddle-head package add htop gdb
  huddle-head package list 'libc*'
  huddle-head package add -w 'login[1-2]' --sudo tmux`
	return cmd
}

func (f *packageFlags) changeCommand(verb, short string) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " PACKAGE...", Short: short, RunE: func(cmd *cobra.Command, names []string) error {
		return f.changePackages(cmd.Context(), packages.Change{Remove: verb == "remove", Names: names})
	}}
	cmd.Flags().BoolVarP(&f.verbose, "verbose", "v", false, "show all that the tools print in the image")
	return cmd
}

func (f *packageFlags) changePackages(ctx context.Context, change packages.Change) error {
	if err := change.Check(); err != nil {
		return err
	}
	t, err := f.targets(ctx, false)
	if err != nil {
		return err
	}
	defer t.close()
	for _, name := range t.images {
		if _, err := packages.Editable(f.store(), name); err != nil {
			return err
		}
	}
	f.CatchSignals()
	var results []packages.Result
	var failure error
	for _, name := range t.images {
		followed, err := f.changeImage(ctx, t, name, change)
		if results = append(results, followed...); err != nil && ctx.Err() == nil {
			failure = f.failed(name, err)
		}
	}
	if nodes := t.of(""); nodes != nil {
		results = append(results, change.OnDisks(ctx, nodes, f.reach.Fanout())...)
	}
	states, outcomes := make([]cluster.Result, len(results)), map[string]string{}
	for i, r := range results {
		if states[i], outcomes[r.Node] = packageResult(r), r.Outcome; f.JSON() {
			f.printNodeJSON(states[i], map[string]any{"outcome": orNull(r.Outcome), "reboot": r.Reboot, "added": r.Added, "removed": r.Removed})
		}
	}
	return cmp.Or(f.account(states, outcomes), failure)
}

func packageResult(r packages.Result) cluster.Result {
	return cluster.Result{Node: r.Node, State: r.State, Err: r.Err}
}

func (f *packageFlags) changeImage(ctx context.Context, t *packageTargets, name string, change packages.Change) ([]packages.Result, error) {
	e, err := change.EditImage(ctx, f.store(), f.app.store(), name)
	if err != nil {
		return nil, err
	}
	defer e.Close()
	if f.JSON() {
		f.printJSON(map[string]any{"image": name, "version": e.Version.Number, "added": e.Added, "removed": e.Removed})
	} else {
		f.Console().Out.Printf("image %s, version %d: %s", name, e.Version.Number, report.OneLine(e.Describe(change)))
	}
	if e.Unlisted != nil {
		f.note("cluster.yaml does not list " + strings.Join(e.Unlisted, ", ") + ", so a rebuild of the image may bring it back")
	}
	err = f.reload(ctx)
	if nodes := t.of(name); nodes != nil {
		results, failure := e.Follow(ctx, t.described, nodes, f.reach.Fanout())
		return results, errors.Join(err, failure)
	}
	return nil, err
}

func (f *packageFlags) list(ctx context.Context, pattern string) error {
	if _, err := path.Match(pattern, ""); err != nil {
		return fmt.Errorf("%q is not a pattern such as 'lib*'", pattern)
	}
	t, err := f.targets(ctx, true)
	if err != nil {
		return err
	}
	defer t.close()
	f.CatchSignals()
	images := map[string]packages.List{}
	for _, name := range t.images {
		v, err := packages.Editable(f.store(), name)
		if err == nil {
			images[name], err = packages.InImage(v)
		} else if f.images == nil && (errors.Is(err, image.ErrNotBuilt) || errors.Is(err, packages.ErrMinimal)) {
			f.note(err.Error())
			continue
		}
		if err != nil {
			return err
		}
	}
	var results []packages.Result
	if t.nodes != nil {
		results = packages.Survey(ctx, t.nodes.Only(func(node string) bool {
			_, listed := images[t.imageOf(node)]
			return listed || t.imageOf(node) == ""
		}), f.reach.Fanout())
	}
	rows := packages.Compare(pattern, images, results, t.imageOf)
	if f.differ {
		rows = packages.Uneven(rows)
	}
	f.printPackages(rows)
	if err := f.accountForList(t, results); err != nil || len(rows) > 0 || f.differ {
		return err
	}
	f.note("no package matches " + pattern)
	return cli.QuietExit(cli.ExitFailed)
}

func (f *packageFlags) printPackages(rows []packages.Row) {
	if f.JSON() {
		for _, row := range rows {
			f.printJSON(row)
		}
		return
	}
	table := report.Table[packages.Row]{Columns: []report.Column[packages.Row]{
		{Title: "PACKAGE", Text: func(r packages.Row) string { return r.Name }},
		{Title: "VERSION", Text: func(r packages.Row) string { return cmp.Or(r.Version, "-") }},
		{Title: "IMAGE", Text: func(r packages.Row) string { return cmp.Or(strings.Join(r.Images, ","), "-") }},
		{Title: "NODES", Text: func(r packages.Row) string {
			if r.Differs {
				return nodeset.Of(r.Nodes...).String() + " (not as in the image)"
			}
			return cmp.Or(nodeset.Of(r.Nodes...).String(), "-")
		}},
	}}
	if len(rows) > 0 {
		f.Console().Out.PrintTable(table.Lines(rows), false)
	}
}

func (f *packageFlags) accountForList(t *packageTargets, results []packages.Result) error {
	var records map[string]board.Record
	if len(t.images) > 0 {
		var err error
		if records, err = board.Read(f.paths()); err != nil {
			return err
		}
	}
	var asleep []string
	var states []cluster.Result
	for _, r := range results {
		if t.imageOf(r.Node) != "" && packages.Asleep(r, records[r.Node]) {
			asleep = append(asleep, r.Node)
		} else if states = append(states, packageResult(r)); f.JSON() && r.State != cluster.OK {
			f.printNodeJSON(packageResult(r), map[string]any{})
		}
	}
	if asleep != nil {
		f.note(nodeset.Of(asleep...).String() + ": not reached, and not known to be running")
	}
	return f.account(states, nil)
}
