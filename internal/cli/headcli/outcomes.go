package headcli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/cli"
	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/nodeset"
)

func (a *app) note(text string) { a.Console().Note("%s", report.OneLine(text)) }

func (a *app) addYes(cmd *cobra.Command, usage string) {
	cmd.Flags().BoolVarP(&a.yes, "yes", "y", false, usage)
}

// askFirst returns nil for a yes, or for --yes.
func (a *app) askFirst(ctx context.Context, question string) error {
	if a.yes {
		return nil
	}
	yes, err := false, errors.New("there is no terminal to ask on")
	if report.IsTerminal(os.Stdin) {
		yes, err = a.Console().Confirm(ctx, question)
	}
	switch {
	case err != nil:
		return fmt.Errorf("%s Nothing was done: %w; --yes goes ahead without asking", question, err)
	case !yes:
		a.note("nothing was done")
		return cli.QuietExit(cli.ExitFailed)
	}
	return nil
}

// printJSON prints one object on one line.
func (a *app) printJSON(object any) { a.Console().Out.PrintJSON(object) }

// account prints the outcomes and the failures, each folded, unless JSON has said it all.
// It returns what decides the exit code.
func (a *app) account(results []cluster.Result, outcomes map[string]string) error {
	var order []string
	var failure cluster.Error
	nodes := map[string][]string{}
	for _, r := range results {
		if r.State != cluster.OK {
			failure.Results = append(failure.Results, r)
		}
		if outcome := outcomes[r.Node]; outcome != "" {
			if nodes[outcome] = append(nodes[outcome], r.Node); len(nodes[outcome]) == 1 {
				order = append(order, outcome)
			}
		}
	}
	if !a.JSON() {
		for _, outcome := range order {
			a.Console().Out.Printf("%s: %s", nodeset.Of(nodes[outcome]...), report.OneLine(outcome))
		}
		a.Console().ListCauses(results)
	}
	if failure.Results == nil {
		return nil
	}
	return &failure
}

// printNodeJSON prints a node's object: the given fields, and node, state and error.
func (a *app) printNodeJSON(r cluster.Result, fields map[string]any) {
	fields["node"], fields["state"], fields["error"] = r.Node, r.State, nil
	if r.State != cluster.OK {
		fields["error"] = r.Cause()
	}
	a.printJSON(fields)
}

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}
