package headcli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/internal/cli"
	"github.com/huddle-hpc/huddle/internal/head/applied"
	"github.com/huddle-hpc/huddle/internal/head/fleet"
	"github.com/huddle-hpc/huddle/internal/head/preview"
	"github.com/huddle-hpc/huddle/internal/head/rollout"
	"github.com/huddle-hpc/huddle/nodeset"
)

// commitTries is how often an apply starts again because another, or a discovery, came first.
const commitTries = 5

// updateCodes are the exit codes for what came of updating a node.
var updateCodes = map[fleet.State]int{fleet.Failed: cli.ExitFailed, fleet.Unreachable: cli.ExitUnknown, fleet.Lost: cli.ExitUnknown}

type applyFlags struct {
	*app
	dryRun, undo bool
	trial        []string
}

func (a *app) applyCommand() *cobra.Command {
	f := &applyFlags{app: a}
	cmd := &cobra.Command{
		Use:   "apply",
		Short: "Show what cluster.yaml changes, serve it, and update the running nodes",
		Example: `  huddle-head apply --dry-run
  huddle-head apply --try 'n[01-02]'
  huddle-head apply --undo`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.apply(cmd.Context()) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVarP(&f.dryRun, "dry-run", "n", false, "only show what would change")
	flags.StringArrayVar(&f.trial, "try", nil, "give the change to this `SET` alone, such as n[01-02] or @role")
	flags.BoolVar(&f.undo, "undo", false, "take back the last apply")
	a.addYes(cmd, "undo without asking")
	a.AddJSON(cmd, "print a JSON object for the change, and then one for each node")
	return cmd
}

func (f *applyFlags) apply(ctx context.Context) error {
	if f.undo && f.trial != nil {
		return errors.New("--undo takes back the whole of the last apply, so it does not go with --try")
	}
	change, shown, err := f.decide(ctx)
	if err != nil || f.dryRun {
		return err
	}
	f.CatchSignals()
	// Before anything is printed, since a reader that stalls or leaves must not keep the change from being served.
	begun := rollout.Begin(ctx, f.paths(), change)
	if !f.undo {
		f.printChange(change, shown)
	}
	if !begun.Serving {
		f.note("serve is not running; the nodes get what is applied when it does")
	}
	var results []fleet.Result
	err = begun.Finish(ctx, shown.Concerned, func(r fleet.Result) {
		if results = append(results, r); f.JSON() {
			f.printJSON(r)
		}
	})
	if !f.JSON() {
		f.printUpdates(results, shown.Concerned)
	}
	code := 0
	if err != nil && ctx.Err() == nil {
		code = cli.ExitFailed // not that of bad usage, which says that nothing was done
		f.PrintError(fmt.Errorf("the change is applied, but: %w", err))
	}
	for _, r := range results {
		code = max(code, updateCodes[r.State])
	}
	if code != 0 {
		return cli.QuietExit(code)
	}
	return nil
}

// decide commits the change, unless this is a dry run. It shows only that, and an undo.
func (f *applyFlags) decide(ctx context.Context) (*applied.Change, *preview.Preview, error) {
	for try := 1; ; try++ {
		change, err := f.propose()
		if err != nil {
			return nil, nil, err
		}
		shown, err := rollout.Examine(ctx, f.paths(), change)
		switch {
		case err != nil:
		case f.dryRun:
			f.printChange(change, shown)
		case f.undo: // it never starts again, which would take back somebody else's
			f.printChange(change, shown)
			if err = f.askFirst(ctx, "Make this change, which takes back the last apply?"); err == nil {
				err = change.Commit()
			}
		default:
			if err = change.Commit(); try < commitTries && (errors.Is(err, applied.ErrOvertaken) || errors.Is(err, applied.ErrSaved)) {
				continue
			}
		}
		return change, shown, err
	}
}

func (f *applyFlags) propose() (*applied.Change, error) {
	store := applied.Store{Paths: f.paths()}
	if f.undo {
		return store.ProposeUndo()
	}
	var trial nodeset.Builder
	for _, text := range f.trial {
		if !strings.Contains(text, "@") { // so it may name nodes that are new
			if err := trial.Parse(text, nil); err != nil {
				return nil, fmt.Errorf("--try: %w", err)
			}
			continue
		}
		served, err := store.Current()
		if err != nil {
			return nil, err
		}
		nodes, err := served.Select([]string{text}, nil)
		if err != nil {
			return nil, fmt.Errorf("--try: %w", err)
		}
		for _, n := range nodes {
			trial.Add(n.Name)
		}
	}
	set := trial.Set()
	if set.Len() == 0 && f.trial != nil {
		return nil, errors.New("--try names no nodes")
	}
	return store.Propose(set)
}

func (f *applyFlags) notesOn(change *applied.Change, shown *preview.Preview) []string {
	notes := rollout.Notes(change, shown)
	if f.dryRun {
		notes = append(notes, "this was a dry run, and nothing was applied")
	}
	return notes
}
