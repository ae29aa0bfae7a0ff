package headcli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/internal/cli"
	"github.com/huddle-hpc/huddle/internal/head/power"
)

func (p *powerFlags) addRolling(cmd *cobra.Command) {
	p.rolling.Limit = 20 * time.Minute
	f := cmd.Flags()
	f.IntVar(&p.rolling.AtOnce, "rolling", 0, "drain, reboot, check and resume `N` nodes at a time, and stop at the first failure")
	f.Var(cli.Duration(&p.rolling.Limit), "boot-timeout", "with --rolling, fail a node that is not back and well after this `TIME`")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		switch rolls := f.Changed("rolling"); {
		case rolls && (p.rolling.AtOnce < 1 || p.rolling.Limit <= 0):
			return errors.New("--rolling takes a number of nodes from 1, and --boot-timeout a time above 0")
		case rolls && p.Stagger != 0:
			return errors.New("--stagger does not go with --rolling")
		case !rolls && f.Changed("boot-timeout"):
			return errors.New("--boot-timeout needs --rolling")
		}
		return nil
	}
}

func (a *app) runPower(ctx context.Context, p *powerFlags, job *power.Job) ([]power.Result, error) {
	if p.rolling.AtOnce == 0 {
		return job.Run(ctx), nil
	}
	p.rolling.Step = func(node, step string) { a.note(node + ": " + step) }
	return job.Roll(ctx, p.rolling)
}
