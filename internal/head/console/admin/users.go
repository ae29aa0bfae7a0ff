package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/head/applied"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/users"
	"github.com/huddle-hpc/huddle/internal/slurm"
)

// A User has a system account, or had one.
type User struct {
	Name     string   `json:"user"`
	UID      int      `json:"uid"`
	FullName string   `json:"full_name"`
	Groups   []string `json:"groups"`
	Home     string   `json:"home"`
	Shell    string   `json:"shell"`
	Removed  bool     `json:"removed"`
}

func (a *admin) listUsers(*http.Request) ([]User, error) {
	all := []User{}
	for _, u := range a.Served().Users {
		all = append(all, User{u.Name, u.UID, u.FullName, list(u.Groups), u.Home, u.Shell, u.Removed})
	}
	return all, nil
}

type addRequest struct {
	Name     string `json:"name"`
	FullName string `json:"full_name"`
	UID      string `json:"uid"`
	Key      string `json:"key"`
	// CSV is a class in place of one user. CSVBytes takes one in any encoding.
	CSV      string   `json:"csv"`
	CSVBytes []byte   `json:"csv_base64"`
	Shell    string   `json:"shell"`
	Groups   []string `json:"groups"`
	Adopt    bool     `json:"adopt"`
	Restore  bool     `json:"restore"`
}

// inWords puts the form's words for the command's flags.
var inWords = strings.NewReplacer("add --adopt", `choose "adopt"`, "add --restore", `choose "restore"`, "--groups", "the groups for all",
	"run huddle-head apply first", "apply the cluster file first", "; huddle-head user list shows who is", "")

func (a *admin) addUsers(ctx context.Context, in addRequest) (*Plan, error) {
	common := users.Request{Name: strings.TrimSpace(in.Name), FullName: strings.TrimSpace(in.FullName), UID: strings.TrimSpace(in.UID),
		Key: strings.TrimSpace(in.Key), Shell: in.Shell, Groups: in.Groups}
	requests, table := []users.Request{common}, in.CSV+string(in.CSVBytes)
	var unused []string
	if (table == "") == (common.Name == "") || table != "" && common.FullName+common.UID+common.Key != "" {
		return nil, errors.New("name one user, or else give a table of them")
	} else if table != "" {
		rows, passedOver, err := users.ReadClass("table", strings.NewReader(table))
		if err != nil {
			return nil, err
		}
		requests, unused = common.Under(rows), passedOver
	}
	p, err := a.planUsers(ctx, "Add", false, func(s applied.Store) ([]users.Result, error) {
		return users.Add(ctx, s, requests, users.Options{Adopt: in.Adopt, Restore: in.Restore})
	})
	if err == nil && unused != nil {
		p.Notes = append(p.Notes, fmt.Sprintf("passed over the columns %.40q", unused))
	}
	return p, err
}

type removeRequest struct {
	Names       []string `json:"names"`
	DeleteHomes bool     `json:"delete_homes"`
}

func (a *admin) removeUsers(ctx context.Context, in removeRequest) (*Plan, error) {
	if len(in.Names) == 0 {
		return nil, errors.New("name the users")
	}
	p, err := a.planUsers(ctx, "Remove", in.DeleteHomes, func(s applied.Store) ([]users.Result, error) { return users.Remove(s, in.Names) })
	if err != nil {
		return nil, err
	}
	leaving := slices.Sorted(slices.Values(in.Names))
	a.noteJobs(ctx, p, "in its queues", func(j slurm.Listed) bool {
		_, found := slices.BinarySearch(leaving, j.User)
		return found
	})
	c := a.Served()
	found, err := users.Find(c, in.Names)
	if p.Destroys = true; err != nil || !in.DeleteHomes {
		p.Notes = append(p.Notes, "the homes are kept")
		return p, err
	}
	var homes []string
	for _, u := range found {
		homes = append(homes, u.Home)
	}
	p.Title += ", and delete the homes"
	p.Notes = append(p.Notes, fmt.Sprintf("this deletes %s with all files, for good", strings.Join(homes, ", ")))
	return p, users.CheckDeletable(a.Paths, c, found)
}

func (a *admin) planUsers(ctx context.Context, verb string, deletesHomes bool, edit func(applied.Store) ([]users.Result, error)) (*Plan, error) {
	if err := a.notInDemo("add or remove users"); err != nil {
		return nil, err
	}
	var results []users.Result
	change, err := a.store.Rehearse(func(s applied.Store) (err error) {
		results, err = edit(s)
		return err
	})
	if err != nil {
		return nil, api.Errorf(api.Status(err), "%s", inWords.Replace(err.Error()))
	}
	var names, doomed []string
	for _, r := range results {
		names = append(names, r.Name)
	}
	if deletesHomes {
		doomed = names
	}
	title := verb + " the user " + names[0]
	if len(names) > 1 {
		title = fmt.Sprintf("%s %d users: %s", verb, len(names), abridged(names))
	}
	p, err := a.planChange(ctx, "users", title, change)
	if err != nil {
		return nil, err
	}
	p.nodes = setOf(change.New.Nodes)
	if !users.OnHead(a.Paths, change.New) {
		p.Notes = append(p.Notes, "the head's own accounts and the homes are left alone; accounts: true under head in cluster.yaml changes that")
	}
	p.work = func(ctx context.Context, t *progress) error { return a.enact(ctx, t, change, results, doomed) }
	return p, nil
}

func (a *admin) enact(ctx context.Context, t *progress, change *applied.Change, results []users.Result, doomed []string) error {
	e, onHead := users.Enact(ctx, a.Paths, change.New, results, doomed), users.OnHead(a.Paths, change.New)
	for _, r := range results {
		if r.Removed {
			t.say(fmt.Sprintf("%s: %s; %s %s", r.Name, r.Outcome, r.Home, e.Homes))
		} else if t.say(fmt.Sprintf("%s: %s, with the uid %d and %s", r.Name, r.Outcome, r.UID, r.Home)); onHead {
			t.update(func(t *Task) { t.Users = append(t.Users, r.Name) })
		}
	}
	if onHead {
		remarks, err := users.HeadRemarks(results)
		if err = errors.Join(e.Unsettled, e.Undeleted, err); err != nil {
			t.report(change.New.Head.Name, cluster.Failed, err, remarks...)
		} else {
			t.report(change.New.Head.Name, cluster.OK, nil, append([]string{"up to date"}, remarks...)...)
		}
	}
	for _, n := range e.Nodes {
		n.Reboot = nil // not for this
		t.reportUpdate(n.Result, n.Remarks...)
	}
	if err := errors.Join(e.Unsettled, e.Undeleted, e.Unserved); err != nil {
		return fmt.Errorf("the change is recorded, but: %w", err)
	}
	return nil
}

// abridged lists the first few of some names.
func abridged(names []string) string {
	const most = 50
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
