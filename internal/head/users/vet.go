package users

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/service/accounts"
)

// A head is what this machine has.
type head struct {
	paths         paths.Paths
	cluster       *config.Cluster
	onHead        bool
	ledger        *ledger
	users, groups *accounts.Table
}

func survey(p paths.Paths, c *config.Cluster) (*head, error) {
	l, err := readLedger(p)
	users, usersErr := accounts.ReadTable("/", "passwd")
	groups, groupsErr := accounts.ReadTable("/", "group")
	return &head{p, c, OnHead(p, c), l, users, groups}, cmp.Or(err, usersErr, groupsErr)
}

func (h *head) consult(ctx context.Context, keys []string) error {
	keys = slices.Compact(slices.Sorted(slices.Values(keys)))
	return cmp.Or(h.users.Consult(ctx, keys...), h.groups.Consult(ctx, keys...))
}

func inDirectory(name string) error {
	return fmt.Errorf("%s is in the site's directory, and stays the directory's to manage", name)
}

// vet refuses a new user who would get what is somebody else's.
func (h *head) vet(ctx context.Context, u config.User) error {
	if row := h.users.ByName[u.Name]; row != nil && row.Remote {
		return inDirectory(u.Name)
	}
	if err := cmp.Or(h.users.Clash(u.Name, u.UID), h.groups.Clash(u.Group, u.GID)); err != nil {
		return fmt.Errorf("%s cannot be a user: on the head, %w", u.Name, err)
	}
	if owner, err := owner(ctx, u.Home); err != nil {
		return err
	} else if owner >= 0 && owner != u.UID {
		return fmt.Errorf("%s exists, and belongs to the uid %d: move it away, or give %s that uid if it is theirs", u.Home, owner, u.Name)
	}
	if former := h.ledger.Given[u.UID]; former != "" && former != u.Name {
		home := filepath.Join(h.cluster.HomesFolder(), former)
		if owner, err := owner(ctx, home); err != nil {
			return err
		} else if home != u.Home && owner == u.UID {
			return fmt.Errorf("%s cannot have the uid %d, which was given to %s and still owns %s", u.Name, u.UID, former, home)
		}
	}
	return nil
}

// Vet checks the users that an edit by hand brings, as Add would. old is nil before the first.
func Vet(ctx context.Context, p paths.Paths, old, next *config.Cluster) error {
	var fresh []config.User
	var keys []string
	for _, u := range next.Users {
		if was := cmp.Or(old, &config.Cluster{}).User(u.Name); !u.Removed && (was == nil || was.Removed || was.UID != u.UID || was.Home != u.Home) {
			fresh, keys = append(fresh, u), append(keys, u.Name, u.Group, strconv.Itoa(u.UID), strconv.Itoa(u.GID))
		}
	}
	if fresh == nil {
		return nil
	}
	h, err := survey(p, next)
	if err != nil {
		return err
	} else if err := h.consult(ctx, keys); err != nil {
		return err
	}
	var mistakes config.Mistakes
	for _, u := range fresh {
		if err := h.vet(ctx, u); errors.Is(err, errHung) {
			return err
		} else if err != nil {
			mistakes = append(mistakes, p.Config+": "+err.Error())
		}
	}
	if mistakes != nil {
		return mistakes.Shortened()
	}
	return nil
}
