package headcli

import (
	"cmp"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/internal/head/console"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/console/desk"
	"github.com/huddle-hpc/huddle/internal/head/console/front"
	"github.com/huddle-hpc/huddle/internal/head/control"
)

const accountJSON = "print a JSON object for each account"

// consoleProcesses are what serve starts for the console.
func consoleProcesses() []*cobra.Command {
	return []*cobra.Command{
		{Use: front.Command, Hidden: true, RunE: func(*cobra.Command, []string) error { return front.Main() }},
		{Use: desk.Command, Hidden: true, RunE: func(*cobra.Command, []string) error { return desk.Main(console.DeskRoutes) }},
	}
}

func (a *app) accountCommand() *cobra.Command {
	list := &cobra.Command{Use: "list", Short: "List who can sign in", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return control.Call(cmd.Context(), a.paths(), console.ListCall, nil, a.printAccounts)
		}}
	a.AddJSON(list, accountJSON)
	return group("account", "Manage who can sign in to the console", list,
		a.accountOrder("add", "Add accounts, and print a link for each that sets its password"),
		a.accountOrder("change", "Give accounts another role or system account"),
		a.accountOrder("link", "Print links that set new passwords"),
		a.accountOrder("remove", "Remove accounts, which ends their sign-ins and tokens"))
}

func (a *app) accountOrder(verb, short string) *cobra.Command {
	var role, user string
	cmd := &cobra.Command{Use: verb + " NAME...", Short: short, Args: cobra.MinimumNArgs(1)}
	if verb == "add" || verb == "change" {
		cmd.Flags().StringVar(&role, "role", "", "give this `ROLE`: guest, member or admin; a new account's is member")
		cmd.Flags().StringVar(&user, "user", "", "work as this system `ACCOUNT`; a member's is its own name")
	}
	a.AddJSON(cmd, accountJSON)
	cmd.RunE = func(cmd *cobra.Command, names []string) (failures error) {
		for _, name := range names {
			order := console.Order{Verb: verb, Wish: console.Wish{Name: name, Role: api.Role(role)}}
			if cmd.Flags().Changed("user") {
				order.User = &user
			}
			err := control.Call(cmd.Context(), a.paths(), console.OrderCall, order, func(done console.Listed) error {
				if a.JSON() {
					a.printJSON(done)
				} else {
					a.Console().Out.Printf("%s: %s", done.Name, cmp.Or(done.Link, verb+"d"))
				}
				return nil
			})
			if failures = errors.Join(failures, err); errors.Is(err, control.ErrNotServing) {
				break
			}
		}
		return failures
	}
	return cmd
}

func (a *app) printAccounts(accounts []console.Listed) error {
	var rows [][]string
	for _, each := range accounts {
		last := "never"
		if !each.LastSignIn.IsZero() {
			last = each.LastSignIn.Local().Format(time.DateTime)
		}
		if a.JSON() {
			a.printJSON(each)
		} else {
			rows = append(rows, []string{each.Name, string(each.Role), cmp.Or(each.User, "-"), each.SignsIn, last})
		}
	}
	if rows != nil {
		a.printCells(rows, []string{"NAME", "ROLE", "USER", "SIGNS IN BY", "LAST SIGN-IN"})
	}
	return nil
}
