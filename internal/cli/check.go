package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/job/check"
	"github.com/huddle-hpc/huddle/internal/service/inspect"
	"github.com/huddle-hpc/huddle/internal/slurm"
)

type checkFlags struct {
	reachFlags
	expect               string
	ignored              inspect.Expect
	compare, here, slurm bool
}

func (a *App) checkCommand() *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Test nodes against what they should be, or find those that differ from the majority",
		Example: `  huddle check -a
  huddle check -g gpu --expect gpu.yaml
  huddle check --here --slurm`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("unexpected %.80q: name nodes with -w, and a file with --expect", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := f.checkOptions(cmd.Flags())
			if err != nil {
				return err
			}
			if f.expect != "" {
				options.Expect, err = inspect.Load(f.expect)
			}
			if err != nil && !f.slurm {
				return err
			} else if f.here {
				return a.checkHere(cmd.Context(), options, err, f.slurm)
			}
			c, err := f.open(cmd.Context(), a.console)
			if err != nil {
				return err
			}
			defer c.Close()
			a.CatchSignals()
			progress := a.console.StartProgress(c.Nodes())
			options.Done = func(result cluster.Result) { progress.Done(result.Node) }
			reports, err := check.Nodes(cmd.Context(), c, options)
			progress.Stop()
			a.console.PrintChecks(reports, a.json)
			return err
		},
	}
	flags := cmd.Flags()
	flags.Var((*word)(&f.expect), "expect", "test against this `FILE` (default each node's "+inspect.OwnFile+")")
	flags.BoolVar(&f.compare, "compare", false, "also compare nodes that have expectations with the majority")
	flags.Func("ignore", "pass over these checks, mounts, links or units: `NAMES` with commas between", f.ignore)
	flags.BoolVar(&f.here, "here", false, "check only this machine, with no login")
	flags.BoolVar(&f.slurm, "slurm", false, "with --here, drain this node in Slurm if it fails, and release it if it passes")
	f.addTo(cmd, a)
	return cmd
}

func (f *checkFlags) ignore(names string) error {
	for name := range strings.SplitSeq(names, ",") {
		if err := f.ignored.Set("ignore", "", name); err != nil {
			return fmt.Errorf("%.80q %w", name, err)
		}
	}
	return nil
}

func (f *checkFlags) checkOptions(flags *pflag.FlagSet) (o check.Options, err error) {
	if f.slurm && !f.here {
		return o, errors.New("--slurm needs --here: each node drains and releases itself")
	}
	flags.Visit(func(flag *pflag.Flag) {
		if f.here && !slices.Contains([]string{"here", "slurm", "expect", "ignore", "json"}, flag.Name) {
			err = fmt.Errorf("--here checks only this machine, and cannot go with --%s", flag.Name)
		}
	})
	return check.Options{Compare: f.compare, Ignore: f.ignored.Ignore, Fanout: f.fanout}, err
}

// checkHere takes a file that was unread for a finding, so that the drain ends when it is mended.
func (a *App) checkHere(ctx context.Context, options check.Options, unread error, tell bool) error {
	a.CatchSignals()
	if os.Getenv("PATH") == "" { // as under slurmd
		_ = os.Setenv("PATH", inspect.SearchPath)
	}
	name := os.Getenv("SLURMD_NODENAME")
	if name == "" {
		host, err := os.Hostname()
		if err != nil {
			return err
		}
		name, _, _ = strings.Cut(host, ".")
	}
	var reports []check.Report
	if unread != nil {
		reports = append(reports, check.Unread(name, unread))
	} else {
		reports = append(reports, check.Here(ctx, name, options))
	}
	err := check.Failures(reports)
	var untold error
	hook := check.HookOf(os.Getenv)
	if tell { // before printing, which may fail
		untold = hook.Tell(ctx, slurm.Client{}, reports[0])
	}
	a.console.PrintChecks(reports, a.json)
	if untold != nil {
		err = a.fail(fmt.Errorf("could not tell Slurm: %w", untold))
	}
	if tell && !hook.MayFail(reports[0]) {
		return nil
	}
	return err
}
