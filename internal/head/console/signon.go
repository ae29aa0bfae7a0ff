package console

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/console/accounts"
	"github.com/huddle-hpc/huddle/internal/head/console/api"
)

// namedByProxy returns whom a sign-on proxy names, with the role of the groups, or else Anyone.
func namedByProxy(settings config.SignOn, header http.Header) (api.Caller, error) {
	names := header.Values(settings.UserHeader)
	if len(names) != 1 || names[0] == "" {
		return api.Caller{}, api.Errorf(http.StatusUnauthorized, "the sign-on proxy must name one user in %s", settings.UserHeader)
	}
	groups := strings.Split(strings.Join(header.Values(settings.GroupsHeader), ","), ",")
	named := api.Caller{Name: accounts.Spell(names[0]), Role: api.Anyone}
	for i, listed := range [][]string{settings.Guests, settings.Members, settings.Admins} {
		if slices.ContainsFunc(groups, func(group string) bool { return slices.Contains(listed, strings.TrimSpace(group)) }) {
			named.Role = api.Roles[i]
		}
	}
	if named.Role.Covers(api.Member) {
		named.User = strings.TrimSpace(names[0])
	}
	return named, nil
}

// A voucher returns the account of one whom the proxy names.
type voucher func(api.Caller) (accounts.Account, error)

// vouch is for a new request, and makes the account what the proxy says.
func (c *Console) vouch(named api.Caller) (accounts.Account, error) {
	a, known := c.accounts.Get(named.Name)
	switch {
	case known && !a.Vouched:
		return a, api.Errorf(http.StatusUnauthorized, "%s is an account with a password: sign in with that, or have an admin remove it", a.Name)
	case named.Role == api.Anyone:
		_ = c.accounts.Remove(named.Name, func(accounts.Account) error { return nil }) // with its tokens, if there is one
		return a, api.Errorf(http.StatusForbidden, "%.100q is in no group that may use the console", named.Name)
	case isAsNamed(a, named) && time.Since(a.LastSignIn) < goodFor(a):
		return a, nil
	case !known:
		// A page's first requests come together, so another may have made it.
		if err := c.accounts.Add(accounts.Account{Caller: named, Vouched: true}, func() error { return nil }); err != nil && api.Status(err) != http.StatusConflict {
			return a, err
		}
	}
	uid, unknown := uidOf(named.User)
	err := c.accounts.Change(named.Name, func(now *accounts.Account) error {
		if !now.Vouched {
			return errSignIn
		} else if !isAsNamed(*now, named) || unknown == nil && now.UID != 0 && now.UID != uid {
			now.Caller, now.Secrets = named, nil // Ann and ann may be two people
		}
		if now.LastSignIn = time.Now(); unknown == nil {
			now.UID = uid
		}
		return nil
	})
	if err != nil && !isAsNamed(a, named) { // a full disk may keep the time from being noted
		return a, err
	}
	return c.vouchAgain(named)
}

// isAsNamed leaves out the uid, of which a proxy says nothing.
func isAsNamed(a accounts.Account, named api.Caller) bool {
	named.UID = a.UID
	return a.Caller == named
}

// goodFor is how long the directory is not asked again about a vouched account.
func goodFor(a accounts.Account) time.Duration {
	if a.User != "" && a.UID == 0 {
		return recheckUser
	}
	return time.Hour
}

func uidOf(user string) (int, error) {
	if user == "" {
		return 0, nil
	}
	u, err := findUser(user)
	return int(u.ids.Uid), err
}

// vouchAgain is for a request that goes on. Its headers are old, so they must not undo a removal or a change of role.
func (c *Console) vouchAgain(named api.Caller) (accounts.Account, error) {
	if a, _ := c.accounts.Get(named.Name); a.Vouched && isAsNamed(a, named) {
		return a, nil
	}
	return accounts.Account{}, errSignIn
}
