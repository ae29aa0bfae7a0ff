package headcli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/cli"
	"github.com/huddle-hpc/huddle/internal/head/power"
	"github.com/huddle-hpc/huddle/nodeset"
)

type powerFlags struct {
	selection
	power.Request
	rolling power.Rolling
}

// orZero is a flag of a time that may also be none.
type orZero struct {
	pflag.Value
	value *time.Duration
}

func (z orZero) Set(text string) error {
	if value, err := time.ParseDuration(text); err != nil || value != 0 {
		return z.Value.Set(text)
	}
	*z.value = 0
	return nil
}

func (a *app) powerCommand() *cobra.Command {
	cmd := group("power", "Switch nodes on and off, or reboot them",
		a.powerAction(power.Status, "Read whether nodes are on", ""),
		a.powerAction(power.On, "Switch nodes on, one after another", ""),
		a.powerAction(power.Off, "Cut nodes' power at once", "Cut the power of"),
		a.powerAction(power.Cycle, "Cut nodes' power, and switch them on again", "Cut and restore the power of"),
		a.powerAction(power.Reboot, "Reboot nodes cleanly, over ssh", "Reboot"),
		a.powerAction(power.Shutdown, "Shut nodes down cleanly, over ssh", "Shut down"),
		a.powerAction(power.Trust, "Accept the certificates that nodes' Redfish controllers show now", ""))
	cmd.Example = `  huddle-head power on -a --netboot
  huddle-head power status 'n[01-64]'
  huddle-head power reboot -g compute --yes`
	return cmd
}

func (a *app) powerAction(action power.Action, short, question string) *cobra.Command {
	p := powerFlags{Request: power.Request{Action: action, Stagger: action.Stagger(), Timeout: action.Timeout()}}
	cmd := &cobra.Command{Use: string(action) + " [SET...]", Short: short,
		RunE: func(cmd *cobra.Command, args []string) error { return a.power(cmd.Context(), &p, question, args) }}
	p.addTo(cmd)
	f := cmd.Flags()
	if !action.Reads() {
		f.StringVar((*string)(&p.Netboot), "netboot", "", "make the next start one from the network, with =uefi or =bios in that `MODE`")
		f.Lookup("netboot").NoOptDefVal = string(power.Usual)
		f.Var(orZero{cli.Duration(&p.Stagger), &p.Stagger}, "stagger", "leave this `TIME` between two nodes")
		a.addYes(cmd, "do not ask before stopping several nodes")
	}
	if action == power.Reboot {
		p.addRolling(cmd)
	}
	f.Var(cli.Duration(&p.Timeout), "timeout", "give up a node after this `TIME`")
	a.AddJSON(cmd, "print one JSON object a node")
	return cmd
}

func (a *app) power(ctx context.Context, p *powerFlags, question string, args []string) error {
	switch {
	case p.Stagger > time.Hour:
		return errors.New("--stagger takes a time from 0 to 1h")
	case !slices.Contains([]power.Firmware{"", power.Usual, power.UEFI, power.BIOS}, p.Netboot):
		return errors.New("--netboot takes uefi or bios, or nothing")
	}
	c, err := a.store().Current()
	if err != nil {
		return err
	}
	if p.Action == power.Status {
		p.Nodes, err = p.shown(c, args)
	} else {
		p.Nodes, err = p.named(c, args)
	}
	if err != nil {
		return err
	}
	var finished func(node string)
	p.Done = func(r power.Result) {
		if finished(r.Node); a.JSON() {
			a.printNodeJSON(powerResult(r), map[string]any{"power": orNull(r.Power), "outcome": orNull(r.Outcome)})
		}
	}
	job, err := power.Prepare(a.paths(), p.Request)
	if err != nil {
		return err
	}
	a.CatchSignals()
	if targets := job.Targets(); p.Action.Stops() && len(targets) > 1 {
		if err := a.askFirst(ctx, fmt.Sprintf("%s these %d nodes: %s?", question, len(targets), nodeset.Of(targets...))); err != nil {
			return err
		}
	}
	progress := a.Console().StartProgress(job.Targets())
	finished = progress.Done
	var results []cluster.Result
	outcomes := map[string]string{}
	ended, err := a.runPower(ctx, p, job)
	for _, r := range ended {
		results, outcomes[r.Node] = append(results, powerResult(r)), r.Outcome
	}
	if progress.Stop(); err != nil {
		return err
	}
	if err = a.account(results, outcomes); err != nil && p.rolling.AtOnce > 0 && ctx.Err() == nil {
		return cli.QuietExit(cli.ExitFailed) // the state of those that were left out is known
	}
	return err
}

func powerResult(r power.Result) cluster.Result {
	return cluster.Result{Node: r.Node, State: r.State, Err: r.Err}
}
