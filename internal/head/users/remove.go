package users

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/huddle-hpc/huddle/internal/head/applied"
	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/paths"
)

// Find returns the users of some names, each once, or an error if one is no user.
func Find(c *config.Cluster, names []string) (found []config.User, _ error) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		u := c.User(name)
		if u == nil {
			return nil, fmt.Errorf("there is no user %.40q; huddle-head user list shows who is", name)
		}
		found = append(found, *u)
	}
	return found, nil
}

// Remove records that all of some users are gone, or none. Settle and Spread follow.
func Remove(store applied.Store, names []string) (results []Result, _ error) {
	_, err := store.Edit(func(c *config.Cluster) (edits []config.Edit, _ error) {
		if OnHead(store.Paths, c) && os.Geteuid() != 0 {
			return nil, errors.New("only root can remove accounts from the head")
		}
		found, err := Find(c, names)
		for _, u := range found {
			u.Removed = true
			edits, results = append(edits, c.SetUser(u)...), append(results, Result{u, Removed})
		}
		return edits, err
	})
	return results, err
}

// CheckDeletable says why DeleteHomes would refuse, if it would.
func CheckDeletable(p paths.Paths, c *config.Cluster, users []config.User) error {
	h, err := survey(p, c)
	if err != nil {
		return err
	} else if !h.onHead {
		return errors.New("no home is deleted, since the head is left alone; that takes accounts: true under head")
	}
	for _, u := range users {
		err := checkDeletable(&u, h.users)
		if h.users.ByName[u.Name] != nil && h.ledger.Users[u.Name] == 0 {
			err = errors.New("the account on the head was not made by Huddle, and stays")
		}
		if err != nil {
			return fmt.Errorf("the home of %s cannot be deleted: %w", u.Name, err)
		}
	}
	return nil
}

// DeleteHomes deletes the homes of users who were removed. It follows no link, and begins none once ctx has ended.
func DeleteHomes(ctx context.Context, p paths.Paths, names []string) error {
	c, held, err := hold(ctx, p)
	if err != nil {
		return err
	}
	defer held.Close()
	users, err := Find(c, names)
	if err != nil {
		return err
	} else if err := CheckDeletable(p, c, users); err != nil {
		return err
	}
	for _, u := range users {
		if !u.Removed {
			return fmt.Errorf("%s is a user again, and keeps %s", u.Name, u.Home)
		} else if ctx.Err() != nil {
			return errors.Join(err, fmt.Errorf("interrupted before %s was deleted", u.Home))
		}
		err = errors.Join(err, os.RemoveAll(u.Home))
	}
	return err
}
