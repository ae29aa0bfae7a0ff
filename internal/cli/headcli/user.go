package headcli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/internal/cli"
	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/control"
	"github.com/huddle-hpc/huddle/internal/head/fleet"
	"github.com/huddle-hpc/huddle/internal/head/users"
	"github.com/huddle-hpc/huddle/nodeset"
)

const userJSON = "print a JSON object for each user, and then for each machine"

func (a *app) userCommand() *cobra.Command {
	return group("user", "Give people accounts on the head and on every node", a.userAddCommand(), a.userRemoveCommand(), a.userListCommand())
}

func (a *app) userAddCommand() *cobra.Command {
	var common users.Request
	var options users.Options
	var keys []string
	var class string
	cmd := &cobra.Command{Use: "add NAME...", Short: "Add users, or give users more groups or keys",
		Example: `  huddle-head user add ann --full-name 'Ann Lee' --key ann.pub
  huddle-head user add --csv class.csv --groups physics`}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&class, "csv", "", "add all the people in this `FILE`, or none; - is standard input")
	flags.StringSliceVarP(&common.Groups, "groups", "G", nil, "join these `GROUPS`, which are made if they are new")
	flags.StringArrayVar(&keys, "key", nil, "let in the user's own public key, from a `FILE` or as text")
	flags.StringVar(&common.FullName, "full-name", "", "the person's `NAME`")
	flags.StringVar(&common.UID, "uid", "", "this `NUMBER`, and not a free one")
	flags.StringVar(&common.Shell, "shell", "", "the login shell's `PATH` (default "+config.UsualShell+")")
	flags.BoolVar(&options.Adopt, "adopt", false, "take an account that the head has, with its uid and home")
	flags.BoolVar(&options.Restore, "restore", false, "bring back a user who was removed, with the same uid and home")
	a.AddJSON(cmd, userJSON)
	cmd.RunE = func(cmd *cobra.Command, names []string) (err error) {
		switch {
		case (class == "") == (len(names) == 0):
			return errors.New("name the users, or else give a table with --csv")
		case len(names) != 1 && (keys != nil || common.UID+common.FullName != ""):
			return errors.New("--key, --uid and --full-name are for one user; a table can have columns for them")
		}
		if common.Key, err = readPublicKeys(keys); err != nil {
			return err
		}
		requests, err := a.userRequests(class, names, common)
		if err != nil {
			return err
		}
		results, err := users.Add(cmd.Context(), a.store(), requests, options)
		if err != nil {
			return err
		}
		a.CatchSignals()
		return a.spreadUsers(cmd.Context(), results, nil)
	}
	return cmd
}

func readPublicKeys(keys []string) (string, error) {
	for i, key := range keys {
		file, err := os.Open(key)
		if err != nil && strings.Contains(key, " ") {
			continue // it is the key itself
		} else if err != nil {
			return "", fmt.Errorf("--key: %w", err)
		}
		text, err := io.ReadAll(io.LimitReader(file, 1<<20))
		if file.Close(); err != nil {
			return "", fmt.Errorf("--key: %w", err)
		}
		keys[i] = strings.TrimPrefix(string(text), "\ufeff") + "\n" // an empty file is then refused
	}
	return strings.Join(keys, "\n"), nil
}

func (a *app) userRequests(class string, names []string, common users.Request) (requests []users.Request, err error) {
	for _, common.Name = range names {
		requests = append(requests, common)
	}
	if class == "" {
		return requests, nil
	}
	name, file, err := openTable(class)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	requests, unused, err := users.ReadClass(name, file)
	if unused != nil {
		a.note(fmt.Sprintf("passed over the columns %.40q", unused))
	}
	return common.Under(requests), err
}

func (a *app) userRemoveCommand() *cobra.Command {
	var deleteHome bool
	var class string
	cmd := &cobra.Command{Use: "remove NAME...", Short: "Take users' accounts away, and keep their homes"}
	cmd.Flags().StringVar(&class, "csv", "", "remove all the people in this `FILE`, or none")
	cmd.Flags().BoolVar(&deleteHome, "delete-home", false, "delete their homes too, after asking")
	a.addYes(cmd, "delete without asking")
	a.AddJSON(cmd, userJSON)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if (class == "") == (len(args) == 0) {
			return errors.New("name the users, or else give a table with --csv")
		}
		requests, err := a.userRequests(class, args, users.Request{})
		if err != nil {
			return err
		}
		var names, doomed []string
		for _, r := range requests {
			names = append(names, r.Name)
		}
		if deleteHome {
			if doomed, err = names, a.confirmDeletion(cmd.Context(), names); err != nil {
				return err
			}
		}
		results, err := users.Remove(a.store(), names)
		if err != nil {
			return err
		}
		a.CatchSignals()
		return a.spreadUsers(cmd.Context(), results, doomed)
	}
	return cmd
}

func (a *app) confirmDeletion(ctx context.Context, names []string) error {
	c, err := a.store().Current()
	if err != nil {
		return err
	}
	found, err := users.Find(c, names)
	if err != nil {
		return err
	} else if err := users.CheckDeletable(a.paths(), c, found); err != nil {
		return err
	}
	var homes []string
	for _, u := range found {
		homes = append(homes, u.Home)
	}
	return a.askFirst(ctx, fmt.Sprintf("Delete %s with all files, for good?", strings.Join(homes, ", ")))
}

// spreadUsers puts an edit into effect, deletes the homes of the doomed, and says how it went.
func (a *app) spreadUsers(ctx context.Context, results []users.Result, doomed []string) error {
	p := a.paths()
	c, err := a.store().Current()
	if err != nil {
		return err
	}
	// Nothing is printed first, since a reader that stalls or leaves must not keep an account alive.
	e := users.Enact(ctx, p, c, results, doomed)
	nodes, served, failure, home, retry := e.Nodes, e.Unserved, errors.Join(e.Unsettled, e.Undeleted), e.Homes, "apply"
	if e.Undeleted != nil {
		retry = "the same command" // apply deletes no home
	}
	a.printUsers(results, home)
	if users.OnHead(p, c) {
		remarks, err := users.HeadRemarks(results)
		head := users.Node{Result: fleet.Result{Node: c.Head.Name, State: fleet.Current}, Remarks: remarks}
		if failure = errors.Join(failure, err); failure != nil && a.JSON() { // as text, it is printed last
			head.State, head.Error = fleet.Failed, failure.Error()
		}
		if remarks != nil || head.Error != "" {
			nodes = append(nodes, head)
		}
	} else {
		a.note("the head's own accounts and the homes are left alone; accounts: true under head in cluster.yaml changes that")
	}
	if errors.Is(served, control.ErrNotServing) {
		served = nil
		a.note("serve is not running; the nodes get the change when it does")
	}
	code := a.printUserNodes(nodes)
	if failure = errors.Join(failure, served); failure != nil {
		code = max(code, cli.ExitFailed)
		a.PrintError(fmt.Errorf("the change is recorded, and %s tries again, but: %w", retry, failure))
	}
	if code != 0 {
		return cli.QuietExit(code)
	}
	return nil
}

func (a *app) printUsers(results []users.Result, home string) {
	for _, r := range results {
		switch {
		case a.JSON():
			object := userObject(r.User)
			object["outcome"] = r.Outcome
			a.printJSON(object)
		case r.Removed:
			a.Console().Out.Printf("%s: %s; %s %s", r.Name, r.Outcome, r.Home, home)
		default:
			a.Console().Out.Printf("%s: %s, with the uid %d and %s", r.Name, r.Outcome, r.UID, r.Home)
		}
	}
}

// printUserNodes returns the exit code.
func (a *app) printUserNodes(nodes []users.Node) (code int) {
	var updates []fleet.Result
	var order []string
	remarked := map[string][]string{}
	for _, n := range nodes {
		n.Reboot = nil // not for this
		updates, code = append(updates, n.Result), max(code, updateCodes[n.State])
		for _, remark := range n.Remarks {
			order, remarked[remark] = append(order, remark), append(remarked[remark], n.Node)
		}
		if a.JSON() {
			a.printJSON(n)
		}
	}
	if !a.JSON() {
		a.printUpdates(updates, nil)
		slices.Sort(order)
		for _, remark := range slices.Compact(order) {
			a.Console().Out.Printf("%s: %s", nodeset.Of(remarked[remark]...), report.OneLine(remark))
		}
	}
	return code
}

func userObject(u config.User) map[string]any {
	return map[string]any{"user": u.Name, "uid": u.UID, "gid": u.GID, "group": u.Group, "groups": append([]string{}, u.Groups...),
		"full_name": orNull(u.FullName), "home": u.Home, "shell": u.Shell, "removed": u.Removed}
}

var userTable = report.Table[config.User]{Columns: []report.Column[config.User]{
	{Title: "USER", Text: func(u config.User) string { return u.Name }},
	{Title: "UID", Figure: true, Text: func(u config.User) string { return strconv.Itoa(u.UID) }},
	{Title: "GROUPS", Text: func(u config.User) string {
		if u.Removed {
			return "(removed)"
		}
		return strings.Join(append([]string{u.Group}, u.Groups...), ",")
	}},
	{Title: "HOME", Text: func(u config.User) string { return u.Home }},
	{Title: "NAME", Text: func(u config.User) string { return u.FullName }},
}}

func (a *app) userListCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{Use: "list", Short: "List the users", Args: cobra.NoArgs}
	cmd.Flags().BoolVarP(&all, "all", "a", false, "also those who were removed")
	a.AddJSON(cmd, "print a JSON object for each user")
	cmd.RunE = func(*cobra.Command, []string) error {
		c, err := a.store().Current()
		if err != nil {
			return err
		}
		listed := slices.DeleteFunc(slices.Clone(c.Users), func(u config.User) bool { return u.Removed && !all })
		if !a.JSON() {
			a.Console().Out.PrintTable(userTable.Lines(listed), false)
			return nil
		}
		for _, u := range listed {
			a.printJSON(userObject(u))
		}
		return nil
	}
	return cmd
}
