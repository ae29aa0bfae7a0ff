package users

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/huddle-hpc/huddle/internal/head/applied"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/service/accounts"
)

// New numbers come from far above those that machines give their own people, and from below systemd's.
const firstID, lastID = 10_000, 59_999

// A Request is for one user. All but Name may be left out.
type Request struct {
	Name, FullName, UID, Shell, Key string
	Groups                          []string
	// Listed are those of Groups that a table gave.
	Listed []string
	// Origin, such as a file and a line, comes before each mistake.
	Origin string
}

// Options say that somebody who is known already is the one meant.
type Options struct {
	// Adopt is for an account of the head's, and Restore for a user who was removed.
	Adopt, Restore bool
}

// An Outcome is what was done for a user.
type Outcome string

// The outcomes.
const (
	Added     Outcome = "added"
	Adopted   Outcome = "adopted"
	Restored  Outcome = "restored"
	Updated   Outcome = "updated"
	Unchanged Outcome = "unchanged"
	Removed   Outcome = "removed"
)

// A Result is one user's.
type Result struct {
	config.User
	Outcome Outcome
}

// Add records all of the users or none, and notes each group that it makes. Settle and Spread follow.
func Add(ctx context.Context, store applied.Store, requests []Request, o Options) (results []Result, _ error) {
	if len(requests) > config.MostUsers {
		return nil, fmt.Errorf("there can be at most %d users", config.MostUsers)
	}
	if err := spell(requests); err != nil {
		return nil, err
	}
	a := &adder{Options: o, groups: map[string]int{}}
	_, err := store.Edit(func(c *config.Cluster) (_ []config.Edit, err error) {
		a.pending = store.Pending(c)
		if a.head, err = survey(store.Paths, c); err != nil {
			return nil, err
		} else if err := a.prepare(ctx, requests); err != nil {
			return nil, err
		}
		var mistakes config.Mistakes
		for _, r := range requests {
			result, err := a.add(ctx, r)
			if errors.Is(err, errHung) {
				return nil, err
			} else if err != nil {
				mistakes = append(mistakes, r.Origin+err.Error())
			}
			results = append(results, result)
		}
		if mistakes != nil {
			return nil, mistakes.Shortened()
		}
		return a.edits, nil
	})
	if err != nil {
		return nil, err
	}
	for _, name := range a.made {
		if store.Note != nil {
			store.Note(fmt.Sprintf("the group %s is new to the cluster, with the gid %d", name, a.groups[name]))
		}
	}
	return results, nil
}

// spell checks what can be checked without the cluster.
func spell(requests []Request) error {
	var mistakes config.Mistakes
	first := map[string]string{}
	for i := range requests {
		r := &requests[i]
		check := func(key string, text *string) {
			if *text == "" && key != "name" {
				return
			}
			spelled, err := config.SpellUser(key, *text)
			if err != nil && key == "key" { // it may be a secret
				mistakes = append(mistakes, fmt.Sprintf("%sthe key %v", r.Origin, err))
			} else if err != nil {
				mistakes = append(mistakes, fmt.Sprintf("%sthe %s %.60q %v", r.Origin, strings.NewReplacer("_", " ", "groups", "group").Replace(key), *text, err))
			} else if earlier, isDouble := first[key+spelled]; isDouble && (key == "name" || key == "uid") {
				mistakes = append(mistakes, fmt.Sprintf("%sthe %s %s is given twice%s", r.Origin, key, spelled, earlier))
			} else if first[key+spelled] = ""; r.Origin != "" {
				first[key+spelled] = ", also at " + strings.TrimSuffix(r.Origin, ": ")
			}
			*text = spelled
		}
		check("name", &r.Name)
		check("full_name", &r.FullName)
		check("uid", &r.UID)
		check("shell", &r.Shell)
		check("key", &r.Key)
		r.Groups = slices.DeleteFunc(slices.Clone(r.Groups), func(group string) bool { return group == "" })
		for i := range r.Groups {
			check("groups", &r.Groups[i])
		}
	}
	if mistakes != nil {
		return mistakes.Shortened()
	}
	return nil
}

type adder struct {
	Options
	*head
	pending *config.Cluster
	// taken has the numbers that are not to be picked, and next is the first that may be free.
	taken       map[int]bool
	next, asked int
	groups      map[string]int
	made        []string
	edits       []config.Edit
}

func (a *adder) prepare(ctx context.Context, requests []Request) error {
	if a.onHead && os.Geteuid() != 0 {
		return errors.New("only root can make accounts on the head")
	} else if _, err := exec.LookPath(tool("useradd")); a.onHead && err != nil {
		return errors.New("the head has no useradd: install Debian's passwd, or Rocky's shadow-utils")
	}
	a.taken, a.next, a.asked = map[int]bool{}, firstID, firstID
	for _, c := range []*config.Cluster{a.cluster, a.pending} {
		for _, u := range c.Users {
			a.taken[u.UID], a.taken[u.GID] = true, true
		}
		for _, gid := range c.UserGroups {
			a.taken[gid] = true
		}
	}
	if err := a.takeOwners(ctx, a.cluster.HomesFolder()); err != nil {
		return err
	}
	var keys []string
	for _, r := range requests {
		if keys = append(append(keys, r.Name), r.Groups...); r.UID != "" {
			uid, _ := strconv.Atoi(r.UID)
			keys, a.taken[uid] = append(keys, r.UID), true
		}
	}
	return a.consult(ctx, keys)
}

// takeOwners keeps a new user from owning a home that is there.
func (a *adder) takeOwners(ctx context.Context, folder string) error {
	homes, err := patiently(ctx, folder, func() ([]os.DirEntry, error) {
		homes, _ := os.ReadDir(folder) // there may be none yet
		return homes, nil
	})
	for i := 0; i < len(homes) && err == nil; i++ {
		var uid int
		uid, err = owner(ctx, filepath.Join(folder, homes[i].Name()))
		a.taken[uid] = true
	}
	return err
}

// pick returns a number that is free both as a uid and as a gid.
func (a *adder) pick(ctx context.Context) (int, error) {
	for ; a.next <= lastID; a.next++ {
		if a.taken[a.next] || a.ledger.Given[a.next] != "" {
			continue
		}
		var keys []string
		if a.next >= a.asked {
			for a.asked = a.next; len(keys) < 32; a.asked++ {
				keys = append(keys, strconv.Itoa(a.asked))
			}
		}
		if err := a.consult(ctx, keys); err != nil {
			return 0, err
		} else if a.users.ByID[a.next] == nil && a.head.groups.ByID[a.next] == nil {
			a.taken[a.next] = true
			return a.next, nil
		}
	}
	return 0, fmt.Errorf("every number from %d to %d has been used: give a uid", firstID, lastID)
}

func (a *adder) add(ctx context.Context, r Request) (Result, error) {
	u, outcome, err := a.identify(ctx, r)
	if err != nil {
		return Result{}, err
	}
	if uid := strconv.Itoa(u.UID); cmp.Or(r.UID, uid) != uid {
		return Result{}, fmt.Errorf("%s has the uid %s, not %s", u.Name, uid, r.UID)
	} else if r.Origin != "" && outcome == Unchanged && !strings.EqualFold(cmp.Or(u.FullName, r.FullName), cmp.Or(r.FullName, u.FullName)) {
		return Result{}, fmt.Errorf("%s is %q already, so %q needs another login", u.Name, u.FullName, r.FullName)
	}
	before := u
	u.FullName, u.Shell, u.Groups = cmp.Or(r.FullName, u.FullName), cmp.Or(r.Shell, u.Shell), slices.Clone(u.Groups)
	for key := range strings.SplitSeq(r.Key, "\n") {
		if !slices.Contains(strings.Split(u.Key, "\n"), key) {
			u.Key = strings.TrimSpace(u.Key + "\n" + key)
		}
	}
	for _, group := range r.Groups {
		if !slices.Contains(u.Groups, group) && group != u.Group {
			// A class list's "staff" or "sudo" was hardly meant to give those rights.
			listed := slices.ContainsFunc(r.Listed, func(cell string) bool { return strings.EqualFold(cell, group) })
			if row := a.head.groups.ByName[group]; listed && row != nil && row.ID < config.FirstUID {
				return Result{}, fmt.Errorf("%s is one of the system's groups, which only --groups can give", group)
			}
			if u.Groups, err = append(u.Groups, group), a.group(ctx, group); err != nil {
				return Result{}, err
			}
		}
	}
	if outcome != Unchanged {
		err = a.vet(ctx, u)
	} else if !reflect.DeepEqual(before, u) {
		outcome = Updated
	}
	if _, statErr := os.Stat(u.Shell); err == nil && r.Shell != "" && a.onHead && statErr != nil {
		err = fmt.Errorf("the head has no shell %s", u.Shell)
	}
	a.edits = append(a.edits, a.cluster.SetUser(u)...)
	return Result{u, outcome}, err
}

// identify finds out who a name is: a user, one who was removed, an account of the head's, or somebody new.
func (a *adder) identify(ctx context.Context, r Request) (u config.User, _ Outcome, err error) {
	known, account := a.cluster.User(r.Name), a.users.ByName[r.Name]
	oldOwner := -1
	if known != nil && known.Removed {
		if oldOwner, err = owner(ctx, known.Home); err != nil {
			return u, "", err
		}
	}
	switch {
	case known == nil && a.pending.User(r.Name) != nil:
		return u, "", fmt.Errorf("%s is in cluster.yaml but not applied: run huddle-head apply first", r.Name)
	case known != nil && !known.Removed:
		return *known, Unchanged, nil
	case account != nil && account.Remote:
		return u, "", inDirectory(r.Name)
	case known != nil && a.Restore:
		u, u.Removed = *known, false
		return u, Restored, nil
	case account != nil && a.Adopt:
		u, err = a.adopt(ctx, account)
		return u, Adopted, err
	case account != nil:
		return u, "", fmt.Errorf("the head has an account %s, with the uid %d; if that is the same person, add --adopt", r.Name, account.ID)
	case oldOwner >= 0:
		return u, "", fmt.Errorf("%s was removed, and %s is still there; for the same person add --restore, and for another move that home away", r.Name, known.Home)
	case (a.Adopt || a.Restore) && r.Origin == "":
		return u, "", fmt.Errorf("there is no account %s to adopt or restore", r.Name)
	}
	uid, _ := strconv.Atoi(r.UID)
	if uid == 0 {
		uid, err = a.pick(ctx)
	} else if former := a.ledger.Given[uid]; former != "" && former != r.Name {
		err = fmt.Errorf("the number %d was given to %s, whose files may remain", uid, former)
	}
	return a.cluster.NewUser(r.Name, uid), Added, err
}

func (a *adder) adopt(ctx context.Context, account *accounts.Row) (config.User, error) {
	u := a.cluster.NewUser(account.Name, account.ID)
	if account.ID < config.FirstUID {
		return u, fmt.Errorf("%s has the uid %d, and those below %d are each system's own", u.Name, u.UID, config.FirstUID)
	} else if err := a.consult(ctx, []string{strconv.Itoa(account.GID)}); err != nil {
		return u, err
	}
	u.GID, u.Home, u.Shell = account.GID, filepath.Clean(account.Home), cmp.Or(account.Shell, "/bin/sh")
	u.FullName, _, _ = strings.Cut(account.FullName, ",")
	if group := a.head.groups.ByID[u.GID]; group != nil {
		u.Group = group.Name
	}
	return u, nil
}

// group makes a group the cluster's, unless it is one that each system has for itself, such as video.
func (a *adder) group(ctx context.Context, name string) (err error) {
	row := a.head.groups.ByName[name]
	switch {
	case a.cluster.UserGroups[name]+a.groups[name] != 0, row != nil && row.ID < config.FirstUID:
		return nil
	case a.pending.UserGroups[name] != 0:
		return fmt.Errorf("the group %s is in cluster.yaml but not applied: run huddle-head apply first", name)
	case row != nil && row.Remote:
		return inDirectory("the group " + name)
	case row != nil:
		a.groups[name] = row.ID
	default:
		a.groups[name], err = a.pick(ctx)
	}
	a.made = append(a.made, name)
	a.edits = append(a.edits, config.Edit{Path: []string{"user_groups", name, "gid"}, Set: strconv.Itoa(a.groups[name])})
	return err
}
